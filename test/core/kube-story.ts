import { asks, claimOf, NO_NEWS } from "../support/kube-facts.ts";
import { Scenario } from "./scenario.ts";

/** A scenario with a Kubernetes cluster, whose bridge reports each change and notes its orders. */
class KubeStory extends Scenario {
  nodes = new Map();
  pods = new Map();
  bridge = 0;
  podOrders = [];
  private connections = 1000;

  sync(more = {}) {
    this.bridge = ++this.connections;
    const jobPresence = { namespace: "berth", labels: {}, hostPorts: [], repels: [] };
    const all = {
      bridge: "b",
      cluster: "k",
      jobPresence,
      nodes: [...this.nodes.values()],
      pods: [...this.pods.values()],
    };
    return this.observe({ type: "kube-sync", connection: this.bridge, sync: structuredClone({ ...all, ...more }) });
  }

  update(news) {
    return this.observe({
      type: "kube-update",
      connection: this.bridge,
      update: structuredClone({ ...NO_NEWS, ...news }),
    });
  }

  kubeNode(name, cpus, more = {}) {
    const labels = { host: name, ...more.labels };
    const capacity = { milliCpus: cpus * 1000, pods: 110 };
    this.nodes.set(name, { name, capacity, taints: [], address: "", version: "1", ...more, labels });
    return this.update({ nodes: [this.nodes.get(name)] });
  }

  pod(uid, { cpus = 1, node = null, foreign = false, presence = {}, attempt = null, ...asked } = {}) {
    return this.patch(uid, {
      ...{ uid, name: uid, node, phase: "pending", failure: null, deleting: false, resources: asks(cpus), attempt },
      presence: { namespace: "default", labels: {}, hostPorts: [], repels: [], ...presence },
      claim: foreign ? null : claimOf(asked),
    });
  }

  patch(uid, change) {
    this.pods.set(uid, { ...this.pods.get(uid), ...change });
    return this.update({ pods: [this.pods.get(uid)] });
  }

  remove(uid) {
    this.pods.delete(uid);
    return this.update({ removedPods: [uid] });
  }

  /** Carries out the bindings that have been ordered, and says where each bound pod is. */
  bindAll() {
    for (let order = this.take("bind"); order; order = this.take("bind")) {
      if (this.pods.has(order.uid)) this.patch(order.uid, { node: order.node, phase: "running" });
    }
    return Object.fromEntries([...this.pods.values()].filter(({ node }) => node).map(({ uid, node }) => [uid, node]));
  }

  take(type) {
    const at = this.podOrders.findIndex((order) => order.type === type);
    return at < 0 ? undefined : this.podOrders.splice(at, 1)[0];
  }

  jobOf(uid) {
    return this.past.jobs.findLast((job) => job.pod?.uid === uid);
  }

  reason(uid) {
    return this.cluster.whyPods([uid])[0]?.reason;
  }

  deliver(connection, delivery) {
    if (connection !== this.bridge) return super.deliver(connection, delivery);
    this.podOrders.push(...delivery.orders);
    this.bridgeRefusal = delivery.refusal?.message;
  }

  skip(duration) {
    super.skip(duration);
    this.cluster.handle({ type: "heartbeat", connection: this.bridge });
    return this;
  }

  cutBridge() {
    return this.observe({ type: "disconnected", connection: this.bridge });
  }
}

export const kubeStory = () => new KubeStory().sync();
