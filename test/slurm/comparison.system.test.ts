import { readdirSync, readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { needs, needsRoot } from "../support/needs.ts";
import { SLURM_INSTALL, SLURM_PROGRAMS, TestSlurm } from "../support/slurm.ts";
import { Desk, useCommands } from "./support.ts";

/** The same scripts and commands go to Debian's Slurm and to Berth. */

const MANUAL = readFileSync(new URL("../../docs/user/slurm.md", import.meta.url), "utf8");

/** The variables that the manual lists as differing. A name that ends in `*` stands for all that start so. */
const LISTED = [.../### Variables that differ\n.*?(?=\n#|$)/s.exec(MANUAL)![0].matchAll(/`([A-Z_]+)(\*?)`/g)].map(
  ([, name, star]) => new RegExp(`^${name}${star ? "" : "="}`),
);

const DUMP = `env | grep -E '^(SLURM|SRUN|ENVIRONMENT=|PASSED)' | sort`;

const HELD = [
  "-t 5:30 --mem=1500K",
  "--time=1-2:3:4 --mem 1gb",
  "--time 1:99:99 --mem=4000 -c 3",
  "-t0 --mem=2G -n 2 --cpus-per-task=2",
  "--time=25:00:00 --mem=1 --array=[1-3]",
  "--time=1-2 --mem=1 -a 0-15:4%2",
  '--time=90 --mem=1 -a 3,1,1,10-12 --job="a#b" # -c 9',
  "--time=1h",
  "--mem=1.5G",
  "--array=5-1",
  "--mem=1G --mem-per-cpu=1G",
  "-J a b",
];

const RUN: Record<string, { directives: string; body?: string; command?: string }> = {
  plain: {
    directives: "--mem=100",
    body: `${DUMP}; echo "$1|$2"; echo error >&2; echo last`,
    command: "sbatch -W job.sh 'a b' {}",
  },
  tasks: { directives: "-n 2 -c 2 --mem-per-cpu=50 -A lab -J nm -o %x-%u-%n-%5j-%%-%t-%s-%a-%q -e %A.err" },
  array: { directives: "-a 2-6:2 --mem=1G --ntasks-per-node=2 -o %A_%3a.out --open-mode=append" },
  list: { directives: "-a 1,4,9 --mem=100 --export=PATH,PASSED_TOO=x", body: `${DUMP}; exit $SLURM_ARRAY_TASK_ID` },
  precedence: { directives: "-J low -c 3 --mem=100", command: "SBATCH_JOB_NAME=middle sbatch -W -c 2 job.sh" },
  // Without -Q, Slurm says so whenever a step has to wait for the last one to be cleared away.
  steps: { directives: "-n 2 --mem=100", body: `srun -o step-%J-%t sh -c "${DUMP}"; srun -Q -l echo hi | sort` },
};

describe.runIf(SLURM_PROGRAMS.every((program) => needs(program, SLURM_INSTALL)) && needsRoot("to start Slurm"))(
  "Slurm and Berth",
  () => {
    const { desk } = useCommands({ agents: { n1: { cpus: 32, memory: "16000M" } } });
    const slurm = new TestSlurm();
    beforeAll(async () => void (await slurm.start({ cpus: 32 })));
    afterAll(() => slurm.destroy());

    async function compare<T>(script: string, observe: (here: Desk) => Promise<T>): Promise<T> {
      const desks = [new Desk(slurm.sandbox, { ...slurm.env, PASSED: "on" }), desk({ PASSED: "on" })];
      const [real, ours] = await Promise.all(desks.map((here) => observe(here.write("job.sh", script))));
      expect(ours).toEqual(real);
      return real as T;
    }

    test.concurrent.for(HELD)("agree on the limits and indices of %s", async (directives) => {
      const command = "id=$(sbatch -H --parsable job.sh) && squeue -h -r -j $id -o '%K %j %l %m %C %t %r' | sort";
      const seen = await compare(`#!/bin/sh\n#SBATCH ${directives}\ntrue\n#SBATCH -t 7\n`, async (here) => {
        const { code, stdout } = await here.run(command);
        return { code, stdout };
      });
      expect(seen.code === 0).toBe(seen.stdout.includes("PD JobHeldUser"));
    });

    test.concurrent.for(Object.entries(RUN))("agree on the files and variables of the job %s", async ([, job]) => {
      const { directives, body = DUMP, command = "sbatch -W job.sh" } = job;
      const seen = await compare(`#!/bin/bash\n#SBATCH ${directives}\n${body}\n`, async (here) => {
        const { code, stdout } = await here.run(command);
        const id = /^Submitted batch job (\d+)\n$/.exec(stdout)![1]!;
        const inName = (name: string) =>
          name
            .replace(`-${id.padStart(5, "0")}-`, "-000ID-")
            .replace(new RegExp(`^(slurm-|step-)?${id}(?=[._])`), "$1ID");
        const inText = (text: string) =>
          text
            .replaceAll(here.dir, "DIR")
            .replaceAll(`ARRAY_JOB_ID=${id}\n`, "ARRAY_JOB_ID=ID\n")
            .replace(new RegExp(`(SLURM_JOB_?ID)=${directives.includes("-a ") ? "\\d+" : id}\n`, "g"), "$1=ID\n")
            .split("\n")
            .filter((line) => !LISTED.some((variable) => variable.test(line)));
        const names = readdirSync(here.dir).filter((name) => name !== "job.sh");
        return { code, files: Object.fromEntries(names.map((name) => [inName(name), inText(here.read(name))])) };
      });
      expect(Object.values(seen.files).flat()).toContain("SLURM_JOB_ID=ID");
    });
  },
);
