import { type ChildProcess, spawn } from "node:child_process";
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { closeSync, openSync, readFileSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { Agent, request } from "node:https";
import { text } from "node:stream/consumers";
import { generate } from "selfsigned";
import { parseAllDocuments } from "yaml";
import { needs } from "../support/needs.ts";
import { freePort } from "../support/ports.ts";
import { Sandbox } from "../support/sandbox.ts";
import { until } from "../support/until.ts";

const INSTALL =
  "micromamba create -p DIR -c conda-forge kubernetes-server=1.34 kubernetes-node=1.34 etcd; add DIR/bin to PATH";

export function needsKubernetes(...more: string[]): boolean {
  return ["kube-apiserver", "etcd", ...more].every((program) => needs(program, INSTALL));
}

export interface Manifest {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string };
  [more: string]: unknown;
}

export function shipped(file: string): Manifest[] {
  const source = readFileSync(new URL(`../../deploy/kubernetes/${file}`, import.meta.url), "utf8");
  return parseAllDocuments(source).map((document) => document.toJS());
}

function collectionOf({ apiVersion, kind, metadata: { namespace } }: Manifest): string {
  const plural = `${kind.toLowerCase()}${kind.endsWith("s") ? "es" : "s"}`;
  return `/${apiVersion === "v1" ? "api" : "apis"}/${apiVersion}/${namespace ? `namespaces/${namespace}/` : ""}${plural}`;
}

/** A real kube-apiserver and etcd on loopback, with the shipped manifests applied. There are no controllers. */
export class ControlPlane {
  readonly sandbox = new Sandbox();
  readonly adminToken = randomUUID();
  port = 0;
  private certificate = "";
  private agent: Agent | undefined;
  private apiServer: ChildProcess | undefined;
  private apiServerFlags: string[] = [];

  async start(): Promise<this> {
    const [client, peer] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
    this.port = await freePort();
    this.launch("etcd", [
      `--data-dir=${this.sandbox.path("etcd")}`,
      ...[`--listen-client-urls=${client}`, `--advertise-client-urls=${client}`, `--listen-peer-urls=${peer}`],
      ...[`--initial-advertise-peer-urls=${peer}`, `--initial-cluster=default=${peer}`],
    ]);
    this.apiServerFlags = [
      ...[`--etcd-servers=${client}`, `--secure-port=${this.port}`, "--authorization-mode=RBAC"],
      ...["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"],
      ...["--service-cluster-ip-range=192.0.2.0/24", "--kubelet-preferred-address-types=Hostname"],
      // It taints each new node as not ready, and only a controller would lift that.
      "--disable-admission-plugins=TaintNodesByCondition",
      ...(await this.credentialFlags()),
    ];
    await this.startApiServer();
    await this.addNamespace("default");
    for (const manifest of [...shipped("rbac.yaml"), ...shipped("deployment.yaml")]) await this.create(manifest);
    await this.addNamespace("berth-jobs");
    return this;
  }

  async restartApiServer(): Promise<void> {
    await stop(this.apiServer!);
    await this.startApiServer();
  }

  /** Its output goes to PROGRAM.log. */
  launch(program: string, args: string[]): ChildProcess {
    const log = openSync(this.sandbox.path(`${program}.log`), "a");
    const child = spawn(program, args, { cwd: this.sandbox.dir, env: this.sandbox.env, stdio: ["ignore", log, log] });
    closeSync(log);
    return child;
  }

  /** The stock scheduler, with its rate limit lifted. */
  startKubeScheduler(): ChildProcess {
    const config = {
      apiVersion: "kubescheduler.config.k8s.io/v1",
      kind: "KubeSchedulerConfiguration",
      leaderElection: { leaderElect: false },
      clientConnection: { kubeconfig: this.kubeconfig("admin", this.adminToken), qps: 10_000, burst: 10_000 },
    };
    const file = this.sandbox.write("scheduler.json", JSON.stringify(config));
    return this.launch("kube-scheduler", [`--config=${file}`, "--secure-port=0"]);
  }

  kubeconfig(name: string, token: string, port = this.port): string {
    const cluster = { server: `https://127.0.0.1:${port}`, "certificate-authority-data": btoa(this.certificate) };
    const config = {
      apiVersion: "v1",
      kind: "Config",
      clusters: [{ name, cluster }],
      users: [{ name, user: { token } }],
      contexts: [{ name, context: { cluster: name, user: name } }],
      "current-context": name,
    };
    return this.sandbox.write(`${name}.kubeconfig`, JSON.stringify(config));
  }

  /** With a token of the shipped service account, and so with just its rights. */
  async bridgeKubeconfig(port = this.port): Promise<string> {
    const path = "/api/v1/namespaces/berth-system/serviceaccounts/berth-kube/token";
    return this.kubeconfig("bridge", (await this.call("POST", path, { spec: {} })).status.token, port);
  }

  send(method: string, path: string, body?: object): Promise<IncomingMessage> {
    const type = method === "PATCH" ? "application/merge-patch+json" : "application/json";
    const content = body ? JSON.stringify(body) : "";
    const headers = {
      authorization: `Bearer ${this.adminToken}`,
      "content-type": type,
      "content-length": Buffer.byteLength(content),
    };
    return new Promise((resolve, reject) => {
      const options = { host: "127.0.0.1", port: this.port, agent: this.agent, method, path, headers };
      request(options, resolve).on("error", reject).end(content);
    });
  }

  /** As the administrator. Rejects unless it succeeds, or fails with a status that is `allowed`. */
  async call(method: string, path: string, body?: object, allowed: number[] = []) {
    const response = await this.send(method, path, body);
    const { statusCode = 0, headers } = response;
    const answer = await text(response);
    if (statusCode >= 300 && !allowed.includes(statusCode)) throw new Error(`${method} ${path}: ${answer}`);
    return headers["content-type"] === "application/json" ? JSON.parse(answer) : answer;
  }

  create(manifest: Manifest) {
    return this.call("POST", collectionOf(manifest), manifest);
  }

  /** At once, as no kubelet is there to finish a graceful deletion. */
  remove(path: string) {
    return this.call("DELETE", `${path}?gracePeriodSeconds=0`, undefined, [404]);
  }

  /** With the service account without which it takes no pods. */
  async addNamespace(name: string, annotations?: object): Promise<void> {
    await this.call("POST", "/api/v1/namespaces", { metadata: { name, annotations } }, [409]);
    await this.call("POST", `/api/v1/namespaces/${name}/serviceaccounts`, { metadata: { name: "default" } });
  }

  async destroy(): Promise<void> {
    this.agent?.destroy();
    await this.sandbox.destroy();
  }

  private async credentialFlags(): Promise<string[]> {
    const { cert, private: key } = await generate([{ name: "commonName", value: "kubernetes" }], {
      keyType: "ec",
      algorithm: "sha256",
      notBeforeDate: new Date(Date.now() - 60_000),
      extensions: [{ name: "subjectAltName", altNames: [{ type: 7, ip: "127.0.0.1" }] }],
    });
    this.certificate = cert;
    this.agent = new Agent({ ca: cert, keepAlive: true });
    const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    const signer = this.sandbox.write("accounts.key", privateKey.export({ type: "sec1", format: "pem" }));
    return [
      `--tls-cert-file=${this.sandbox.write("tls.crt", cert)}`,
      `--tls-private-key-file=${this.sandbox.write("tls.key", key)}`,
      `--token-auth-file=${this.sandbox.write("tokens.csv", `${this.adminToken},admin,admin,system:masters\n`)}`,
      ...[`--service-account-key-file=${signer}`, `--service-account-signing-key-file=${signer}`],
      "--service-account-issuer=https://kubernetes.invalid",
    ];
  }

  private async startApiServer(): Promise<void> {
    const server = this.launch("kube-apiserver", this.apiServerFlags);
    this.apiServer = server;
    await until(async () => server.exitCode !== null || (await this.call("GET", "/readyz")), {
      what: "kube-apiserver",
    });
    if (server.exitCode !== null) throw new Error(readFileSync(this.sandbox.path("kube-apiserver.log"), "utf8"));
  }
}

export async function stop(child: ChildProcess): Promise<void> {
  if (child.exitCode !== null || child.signalCode !== null) return;
  child.kill("SIGKILL");
  await once(child, "exit");
}
