import { describe } from "vitest";
import { needsKubernetes } from "./control-plane.ts";
import { useRig } from "./rig.ts";
import { constraints } from "./suites/constraints.ts";
import { jobs } from "./suites/jobs.ts";
import { pods } from "./suites/pods.ts";
import { queues } from "./suites/queues.ts";
import { recovery } from "./suites/recovery.ts";

// One file, so that all share an API server.
describe.runIf(needsKubernetes("kube-scheduler"))("berth kube", () => {
  const rig = useRig();
  describe("pods", () => pods(rig));
  describe("constraints", () => constraints(rig));
  describe("jobs as pods", () => jobs(rig));
  describe("recovery", () => recovery(rig));
  describe("queues", () => queues(rig));
});
