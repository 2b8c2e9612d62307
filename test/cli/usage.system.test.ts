import { existsSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { configuredServer } from "../../src/cli/connection/connect.ts";
import { freePort } from "../support/ports.ts";
import { expectClearError } from "../support/stories.ts";
import { newSandbox } from "./shared.ts";

test.each([
  ["run", /say what to run/],
  ["rnu", /Did you mean run/],
  ["run --time 90 true", /--time.*no unit/],
  ["run --memory 4 true", /--memory.*no unit/],
  ["run --gpus A100 true", /--gpus.*A100:2/],
  ["submit --array 5-1 true", /--array.*backwards/],
  ["submit --array 1-2 --nodes 2 true", /one node each/],
  ["submit --each-line missing.txt true", /cannot read missing.txt: no such file/],
  ["submit -f - true", /either a command or -f/],
  ["apply -f .", /cannot read \.: .*directory/],
  ["cancel", /give either ids/],
  ["ps --state done", /The states are pending/],
  ["reserve --name r --start now --duration 1h", /say what to reserve/],
  ["reserve --name r --duration 1h --nodes 1 --repeat @daily", /--repeat and --until go together/],
  ["reserve --name r --start +1h --duration 1h --nodes 1 --time-zone Mars/Base", /not a time zone/],
  ["restore missing.backup", /does not exist/],
  ["user allow ann --nodes 1", /both --nodes and --node-time/],
  ["ps --server http://127.0.0.1:1", /no token for/],
  ["ps --server nonsense", /not a server's URL/],
])("berth %s is bad usage, and creates no cluster", async (line, message) => {
  const sandbox = newSandbox();
  expectClearError(await sandbox.run(line.split(" ")), 2, message);
  expect(existsSync(sandbox.env.BERTH_HOME!)).toBe(false);
});

test("with no server there, it exits 3 and says that nothing changed", async () => {
  const server = `http://127.0.0.1:${await freePort()}`;
  const outcome = await newSandbox().run(["--server", server, "submit", "true"], { env: { BERTH_TOKEN: "t" } });
  expectClearError(outcome, 3, /no server reached: .*connection refused.*\nNothing was changed/);
});

test("the server is the flag's, else the variable's, else the login's, else the site's", async () => {
  const sandbox = newSandbox();
  const site = sandbox.write("client.yaml", "server: [site-a, site-b]\n");
  const login = { server: "login", token: "t" };
  vi.stubEnv("BERTH_SERVER", "variable");
  expect(await configuredServer({ server: "flag" }, login, site)).toBe("flag");
  expect(await configuredServer({}, login, site)).toBe("variable");
  vi.stubEnv("BERTH_SERVER", undefined);
  expect(await configuredServer({}, login, site)).toBe("login");
  expect(await configuredServer({}, undefined, site)).toBe("site-a,site-b");
  expect(await configuredServer({}, undefined, sandbox.path("none.yaml"))).toBeUndefined();
  await expect(configuredServer({}, undefined, sandbox.write("bad.yaml", "sever: x"))).rejects.toThrow(/bad.yaml must/);
});
