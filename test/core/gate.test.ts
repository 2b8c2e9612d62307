import { expect, test } from "vitest";
import { propose } from "../../src/core/allocation/propose.ts";
import { book } from "../../src/core/scheduling/gate.ts";
import { placementOn, WHOLE_DEVICE } from "../../src/core/state/live/allocation.ts";
import { scenario } from "./scenario.ts";

/** GPU 0 and port 8000 are taken. A second job waits, in a batch that has not had its pass, and the search proposes. */
function proposal() {
  const c = scenario().join("n1", { cpus: 4, gpus: 3 });
  c.submit("a", { gpus: 1, ports: [{ local: 0, remote: 8000 }] });
  const { state } = c.cluster;
  const node = state.nodes.get("n1");
  node.record.info.gpus[2].model = "T4";
  const spec = { gpus: 1, gpuModels: ["A100"], ports: [{ local: 0, remote: 9000 }] };
  const job = state.jobs.get(c.trySubmit("a", spec, false).value.job.id);
  const [allocation] = propose(state, job, [placementOn(node, job.demand.parts[0].shape)]);
  const booked = () => structuredClone([node.free, node.deviceShares, node.busyPorts, job.queue.quota.used]);
  return { allocation, booked, gate: (changes) => book(state, job, [{ ...allocation, ...changes }]) };
}

const whole = (id) => ({ id, share: WHOLE_DEVICE });

test("the gate books the allocation that the search proposes", () => {
  const { allocation, gate, booked } = proposal();
  expect(allocation).toMatchObject({ resources: { milliCpus: 1000, gpus: 1 }, devices: [whole("1")], ports: [9000] });
  expect(gate({})).toHaveLength(1);
  const [free, devices, ports, used] = booked();
  expect([free.gpus, [...devices.keys()], [...ports], used.gpus]).toEqual([1, ["0", "1"], [8000, 9000], 2]);
});

test.each([
  ["a device that is taken", { devices: [whole("0")] }],
  ["a device of another model", { devices: [whole("2")] }],
  ["a device that the node lacks", { devices: [whole("7")] }],
  ["no device", { devices: [] }],
  ["half of a device", { devices: [{ id: "1", share: WHOLE_DEVICE / 2 }] }],
  ["a device more than it is charged for", { devices: [whole("1"), whole("2")] }],
  ["less than the job needs", { resources: { milliCpus: 500, gpus: 1 } }],
  ["more than the job needs", { resources: { milliCpus: 2000, gpus: 1 } }],
  ["another port", { ports: [9001] }],
  ["a port too many", { ports: [9000, 8000] }],
])("the gate refuses %s, and changes nothing", (_, changes) => {
  const { gate, booked } = proposal();
  const before = booked();
  expect(gate(changes)).toBeUndefined();
  expect(booked()).toEqual(before);
});
