import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import type { Berth } from "../../../src/client/index.ts";
import type { SshHost } from "../../support/ssh/host.ts";
import { attemptStates, outcome, outputOf, submit } from "../../support/stories.ts";
import { until } from "../../support/until.ts";

function submitOn(admin: Berth, host: SshHost, script: string): Promise<number> {
  return submit(admin, { command: ["sh", "-c", script], cwd: host.home, on: { hostname: host.name } });
}

/** Runs a script as a task on that host, and gives its output. */
export async function runOn(admin: Berth, host: SshHost, script: string): Promise<string | undefined> {
  const job = await submitOn(admin, host, script);
  expect(await outcome(admin, job)).toBe("succeeded");
  return (await outputOf(admin, job)).get(0)?.stdout;
}

/** Starts a task on that host. The result lets it end, and checks that it has run just once. */
export async function holdOn(admin: Berth, host: SshHost): Promise<(client?: Berth) => Promise<void>> {
  const job = await submitOn(
    admin,
    host,
    "touch $BERTH_JOB_ID.began; until test -e $BERTH_JOB_ID.end; do sleep 0.2; done",
  );
  await until(() => existsSync(join(host.home, `${job}.began`)));
  return async (client = admin) => {
    writeFileSync(join(host.home, `${job}.end`), "");
    expect(await outcome(client, job)).toBe("succeeded");
    expect(await attemptStates(client, job)).toEqual(["succeeded"]);
  };
}

export async function stateOf(admin: Berth, node: string): Promise<string | undefined> {
  return (await admin.nodes()).find(({ name }) => name === node)?.state;
}
