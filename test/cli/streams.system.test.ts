import { execFileSync } from "node:child_process";
import { describe, expect, onTestFinished, test } from "vitest";
import { running } from "../interactive/support.ts";
import { useCommands } from "../slurm/support.ts";
import { needs, needsRoot } from "../support/needs.ts";
import { until } from "../support/until.ts";

const { cluster, desk } = useCommands({ agents: { n1: { cpus: 32 } } });

/** Descriptor 3 becomes a pipe whose reader has gone. */
const READER_LEAVES = "exec 3> >(true); wait $!";

describe("output that cannot be written", () => {
  test.each(["$BERTH --help", "squeue", "sbatch --parsable --wrap true"])("fails %s", async (command) => {
    expect(await desk().run(`${command} >/dev/full`)).toMatchObject({
      code: 1,
      stderr: "berth: cannot write the output: no space left on device\n",
    });
  });

  test("fails a command whose last write is cut short", async () => {
    const here = desk().write("task.yaml", `type: task\ncommands: [echo ${"x".repeat(2000)}]\n`);
    const { code, stderr } = await here.run("ulimit -f 1; trap '' XFSZ; $BERTH check --json -f task.yaml > out");
    expect(here.read("out")).toHaveLength(1024);
    expect({ code, stderr }).toEqual({ code: 1, stderr: "berth: cannot write the output: file too large\n" });
  });

  test("fails a step whose errors are lost", async () => {
    const here = desk().write("job.sh", "#!/bin/sh\nsrun sh -c 'echo x >&2' 2>/dev/full || echo failed\n");
    expect(await here.say("sbatch -Q --wait -o out job.sh; cat out")).toBe("failed");
  });
});

describe("a reader that leaves before the work is done", () => {
  test.each(["srun -Q sh -c 'echo x; exit 3'", "sbatch --wait --wrap 'exit 3'", "$BERTH apply -f jobs.yaml"])(
    "is no success for %s",
    async (command) => {
      const here = desk().write("jobs.yaml", "type: task\ncommands: [echo]\n---\n".repeat(3));
      expect(await here.run(`${READER_LEAVES}; ${command} >&3`)).toMatchObject({ code: 141, stderr: "" });
    },
  );
});

describe("redirected input", () => {
  test("reaches a task from a file without a size, and from a device", async () => {
    const here = desk();
    expect(await here.say("$BERTH run -- cat </proc/version")).toBe(await here.say("cat /proc/version"));
    expect(await here.say("$BERTH run -- sh -c 'head -c 100 | wc -c' </dev/urandom")).toBe("100");
  });

  test.runIf(needsRoot("to make a loop device") && needs("losetup", "apt-get install mount"))(
    "reaches a task from a disk",
    async () => {
      const here = desk().write("disk", "x".repeat(4096));
      const device = execFileSync("losetup", ["--find", "--show", `${here.dir}/disk`], { encoding: "utf8" }).trim();
      onTestFinished(() => void execFileSync("losetup", ["--detach", device]));
      expect(await here.say(`$BERTH run -- cat <${device}`)).toBe(here.read("disk"));
    },
  );

  test("that cannot be read fails the command", async () => {
    const { code, stderr } = await desk().run("$BERTH run -- cat <.");
    expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining("EISDIR") });
  });

  test("is refused for a verified task, which would not read it", async () => {
    const { code, stderr } = await desk().run("seq 3 | $BERTH run --verify 2 -- wc -l");
    expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining("reads no standard input") });
  });

  test("cancels a verified task if it comes late", async () => {
    const here = desk();
    const late = "{ until test -e go; do sleep 0.1; done; seq 3; }";
    const done = here.run(`${late} | $BERTH run --name late --verify 2 -- wc -l`);
    const { id } = await until(async () => (await cluster.admin.jobs({ name: "late" }))[0]);
    here.write("go", "");
    expect(await done).toMatchObject({ code: 2, stderr: expect.stringContaining("reads no standard input") });
    expect((await cluster.admin.job(id)).state).toBe("cancelled");
  });

  test("goes whole to each task of a step, although one of them never reads it", async () => {
    const script = "#!/bin/sh\n#SBATCH -n 4\nseq 1000000 | srun sh -c 'test $SLURM_PROCID = 0 || wc -l'\n";
    const here = desk().write("job.sh", script);
    expect(await here.say("sbatch -Q --wait -o out job.sh; cat out")).toBe("1000000\n1000000\n1000000");
  });
});

test("a step that was stopped fails, although its tasks exit 0", async () => {
  const task = `if test $SLURM_PROCID = 0; then until test -e ready; do sleep 0.1; done
    else trap "exit 0" TERM; touch ready; sleep 600 & wait; fi`;
  const here = desk().write("job.sh", `#!/bin/sh\n#SBATCH -n 2\nsrun --wait 1 sh -c '${task}'\n`);
  expect((await here.run("sbatch --wait -o out job.sh")).code).toBe(1);
  expect(here.read("out")).toBe("srun: error: stopping the step: its first task ended 1 seconds ago\n");
});

describe("bytes that are not UTF-8 reach a program", () => {
  const [word, inHex] = ["$'caf\\xe9'", " 63 61 66 e9"];

  test("in an argument of exec", async () => {
    const job = await running(cluster.admin);
    expect(await desk().say(`$BERTH exec ${job} printf %s ${word} --task 0 | od -An -tx1`)).toBe(inHex);
  });

  test("in an argument of sbatch, and then of srun", async () => {
    const here = desk().write("job.sh", '#!/bin/sh\nsrun -o "$1" printf %s "$1"\n');
    expect(await here.say(`sbatch -Q --wait job.sh ${word}; od -An -tx1 ${word}`)).toBe(inHex);
  });

  test.each(["-- sh -c 'printf %s \"$X\"'", "-f task.yaml"])("in a variable of run %s", async (job) => {
    const here = desk().write("task.yaml", 'type: task\nenv: [X]\ncommands: [printf %s "$X"]\n');
    expect(await here.say(`X=${word} $BERTH run ${job} | od -An -tx1`)).toBe(inHex);
  });
});
