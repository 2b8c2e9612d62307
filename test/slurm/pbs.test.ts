import { expect, test } from "vitest";
import { useCommands } from "./support.ts";

const { desk } = useCommands({ agents: { n1: {} } });

test.each([
  ["-t 1-3", "array"],
  ["-N sweep -J 1-3", "array"],
  ["-W depend=afterok:1", "dependency"],
  ["-v RATE=2", "export"],
])("#PBS %s, without which the result would differ, is refused", async (line, option) => {
  const here = desk().write("job.sh", `#!/bin/sh\n#PBS ${line}\ntrue\n`);
  expect(await here.run("sbatch job.sh")).toEqual({
    code: 1,
    stdout: "",
    stderr: `sbatch: error: job.sh:2: not supported: this #PBS line; say it with --${option}, or add --ignore-pbs\n`,
  });
});

test("a script that says the same to both systems runs, and so does one with --ignore-pbs", async () => {
  const here = desk().write("job.sh", "#!/bin/sh\n#PBS -t 1-2\n#SBATCH -o out%a\necho ran $SLURM_ARRAY_TASK_ID\n");
  expect(await here.say("sbatch -Q --wait --array 1-2 job.sh; cat out1 out2")).toBe("ran 1\nran 2");
  expect(await here.say("sbatch -Q --wait --ignore-pbs -o lone job.sh; cat lone")).toBe("ran");
});
