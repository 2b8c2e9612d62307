import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { caller, ownCluster } from "../server/support.ts";
import { TABLE } from "./table.ts";

// A new route needs a row in the table, which routes.system.test.ts tries as each role.

test("the table has every route of the OpenAPI document", async () => {
  const { server } = await ownCluster();
  const { paths } = (await caller(server.url)("GET /v1/openapi.json")).body;
  const routes = Object.entries<object>(paths).flatMap(([path, methods]) =>
    Object.keys(methods).map((method) => `${method.toUpperCase()} ${path}`),
  );
  expect(routes).toContain("POST /v1/jobs");
  expect(routes.filter((route) => !TABLE.some((row) => row.route === route))).toEqual([]);
});

// Upgrades, metrics and the page are served before the router, and so are not in that document.
test("the table has every path that the server's source names", () => {
  const root = join(import.meta.dirname, "../../src/server");
  const files = readdirSync(root, { recursive: true, encoding: "utf8" }).filter(
    (name) => name.endsWith(".ts") && !name.startsWith("provisioner"),
  );
  const source = files.map((name) => readFileSync(join(root, name), "utf8")).join("\n");
  const paths = [...source.matchAll(/"(\/\w[\w/:.-]*)"/g)].map(([, path]) => path!.replace(/:(\w+)/g, "{$1}"));
  const tried = TABLE.map(({ route }) => route.split(" ")[1]!);
  const isTried = (path: string) => tried.some((each) => each === path || each.startsWith(`${path}{`));
  expect(paths).toContain("/v1/agent/tunnels/");
  expect(paths.filter((path) => path !== "/v1/" && !isTried(path))).toEqual([]);
});
