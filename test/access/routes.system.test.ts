import { expect, test } from "vitest";
import { bundlePage } from "../../scripts/bundle-page.ts";
import { ownCluster } from "../server/support.ts";
import { distDir } from "../support/dist.ts";
import { EVERYONE, INSIDERS, type Message, type Role, send } from "./roles.ts";
import type { Row } from "./row.ts";
import { TABLE } from "./table.ts";
import { furnish, PRIVATE, SECRET_VALUE, type World } from "./world.ts";

async function messageFor(world: World, { route, ask }: Row): Promise<Message> {
  const [method, pattern] = route.split(" ") as [string, string];
  const { params, below = "", query, ...rest } = (await ask?.(world)) ?? {};
  const path = pattern.replace(/{(\w+)}/g, (_, name) => `${params?.[name]}`);
  return { method, path: path + below + (query ? `?${query}` : ""), ...rest };
}

function verdictOf(status: number): string {
  return status < 400 ? "admitted" : [401, 403].includes(status) ? "refused" : `refused with ${status}`;
}

/** Where a route admits these, it gives them what is the owner's: a node its task's files, and a caller its service. */
const DELEGATES: Role[] = ["node", "service"];

function leaksTo(role: Role, { admits }: Row, text: string): string[] {
  const isTrusted = INSIDERS.includes(role) || (DELEGATES.includes(role) && admits.includes(role));
  const places = (isTrusted ? [SECRET_VALUE] : [SECRET_VALUE, PRIVATE]).map((hidden) => text.indexOf(hidden));
  return places.filter((at) => at >= 0).map((at) => `it shows ${text.slice(Math.max(0, at - 60), at + 30)}`);
}

async function faultsOf(world: World, row: Row): Promise<string[]> {
  const faults: string[] = [];
  const check = async (role: Role, message: Message, expected: string, shows = ""): Promise<string> => {
    const what = `${message.method} ${message.path} as ${role}`;
    const { status, text } = await send(world, role, message).catch((cause) => {
      throw new Error(`${what} got no answer`, { cause });
    });
    const found = [
      ...(verdictOf(status) === expected ? [] : [`it is not ${expected}: ${status} ${text.slice(0, 200)}`]),
      ...(text.includes(shows) ? [] : [`it does not show ${shows}`]),
      ...leaksTo(role, row, text),
    ];
    faults.push(...found.map((fault) => `${what}: ${JSON.stringify(fault)}`));
    return text;
  };
  const first = await messageFor(world, row);
  const refused = EVERYONE.filter((role) => !row.admits.includes(role));
  const refusalOf = (role: Role) => verdictOf(row.refuses?.roles.includes(role) ? row.refuses.status : 403);
  await Promise.all(refused.map((role) => check(role, first, refusalOf(role))));
  for (const [turn, role] of row.admits.entries()) {
    const text = await (turn === 0
      ? check(role, first, "admitted", row.shows)
      : check(role, await messageFor(world, row), "admitted"));
    row.after?.(world, text);
  }
  return faults;
}

test("each route admits just its roles, and shows outsiders none of the owner's private text", async () => {
  const [world] = await Promise.all([ownCluster({ nodeTimeout: "1h" }).then(furnish), bundlePage(distDir())]);
  for (const row of TABLE) expect.soft((await faultsOf(world, row)).join("\n")).toBe("");
});
