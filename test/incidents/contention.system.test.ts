import { expect } from "vitest";
import { peak } from "../support/evidence.ts";
import { attemptStates, attemptsOf, eventsOf, outcome, story, submit } from "../support/stories.ts";
import { untilInstant } from "../support/until.ts";

/** Faults that recur in other schedulers when jobs want the same room. */

story(
  "a large job gets a hold, and an impossible one only a reason (Volcano 3095, 1119)",
  { agents: { n1: { cpus: 4 } } },
  async (c) => {
    const [ada, bob] = [await c.addUser("ada"), await c.addUser("bob")];
    const impossible = await bob.submit({ command: ["true"], cpus: 64 });
    expect(impossible.warnings.join()).toContain("64");
    const command = c.evidence.command("(( BERTH_TASK_INDEX > 1 )) || wait_for held; sleep 0.02");
    const stream = await submit(ada, { command, array: "1-1000000" });
    await c.evidence.started(stream, 20);
    expect(await bob.why(impossible.job.id)).toMatchObject({ code: "too-large", hold: [] });

    const large = await submit(bob, { command: c.evidence.command(), cpus: 4 });
    expect(await bob.why(large)).toMatchObject({ hold: ["n1"] });
    const startsSoFar = (await attemptsOf(ada, stream)).length;
    c.evidence.open("held");

    const [run] = await c.evidence.started(large);
    expect(c.evidence.runs(stream).filter((small) => small.startLine < run.startLine)).toHaveLength(startsSoFar);
    await c.evidence.started(stream, startsSoFar + 1);
    await ada.cancel(stream);
  },
);

story(
  "of two gangs that each need every node, one runs and then the other (Volcano 3373, Armada 4232)",
  {},
  async (c) => {
    const [ada, bob] = [await c.addUser("ada"), await c.addUser("bob")];
    // A rank ends only once both of its gang have started, so half of each would wait for ever.
    const command = c.evidence.command("open $BERTH_JOB_ID-$BERTH_RANK; wait_for $BERTH_JOB_ID-$(( 1 - BERTH_RANK ))");
    const gangs = await Promise.all([ada, bob].map((user) => submit(user, { command, nodes: 2 })));

    await c.addAgents({ n1: { cpus: 1 }, n2: { cpus: 1 } });

    for (const gang of gangs) expect(await outcome(c.admin, gang)).toBe("succeeded");
    const [first, second] = gangs.toSorted(
      (a, b) => c.evidence.runs(a)[0]!.startLine - c.evidence.runs(b)[0]!.startLine,
    );
    expect(c.evidence.runs().map((run) => run.job)).toEqual([first, first, second, second]);
    expect(peak(c.evidence.runs())).toBe(2);
  },
);

story(
  "preemption gives the room to its job, and settles (Kueue 3779, 6774)",
  { agents: { n1: { cpus: 4 } } },
  async (c) => {
    const preemptionDelayMs = 200;
    const queues = ["a", "b"].map((name) => ({ name, guaranteed: { cpus: 2 }, preemptionDelayMs }));
    await c.admin.applyQueues({ root: { name: "root", queues } });
    const hog = await submit(c.admin, { command: c.evidence.held(), array: "1-8", queue: "root.a" });
    await c.evidence.started(hog, 4);

    // Its victims exit one at a time, and the hog's waiting tasks would fit each gap.
    const claimant = await submit(c.admin, { command: c.evidence.held(), cpus: 2, array: "1-2", queue: "root.b" });
    await c.evidence.started(claimant);
    await untilInstant(Date.now() + 5 * preemptionDelayMs);

    expect(c.evidence.runs().map((run) => run.job)).toEqual([hog, hog, hog, hog, claimant]);
    expect(await attemptStates(c.admin, hog)).toEqual(["running", "running", "preempted", "preempted"]);
    c.evidence.open();
    for (const job of [hog, claimant]) expect(await outcome(c.admin, job)).toBe("succeeded");
    expect(await eventsOf(c.admin, "job.preempting")).toHaveLength(1);
  },
);
