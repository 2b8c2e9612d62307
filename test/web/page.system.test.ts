import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import type { Browser, Page } from "playwright-core";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { bundlePage } from "../../scripts/bundle-page.ts";
import { useCluster } from "../server/support.ts";
import { INSTALL_CHROMIUM, launchChromium, signedIn } from "../support/browser.ts";
import { distDir } from "../support/dist.ts";
import { needs } from "../support/needs.ts";
import { freePort } from "../support/ports.ts";
import { deploy } from "../support/services.ts";
import { until } from "../support/until.ts";

const STRANGER = fileURLToPath(new URL("stranger.mjs", import.meta.url));
const MARKUP = `<img src=x onerror="ran=1"><script>ran=1</script>`;

describe.runIf(needs("chromium", INSTALL_CHROMIUM))("in Chromium", () => {
  const cluster = useCluster({ agents: { n1: { gpus: 1 }, n2: {} } });
  const faults: string[] = [];
  let browser: Browser;
  let page: Page;

  beforeAll(async () => {
    [browser] = await Promise.all([launchChromium(), bundlePage(distDir())]);
    page = await signedIn(browser, cluster.admin, { timezoneId: "Asia/Kolkata" });
    page.on("pageerror", (error) => faults.push(String(error)));
    page.on("console", (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()));
    page.on("request", (request) => request.url().startsWith(cluster.server.url) || faults.push(request.url()));
  });
  afterAll(() => browser?.close());

  const visit = (path: string, tab = page) => tab.goto(`${cluster.server.url}/ui/${path}`);
  const see = (text: string | RegExp, within = "main") => page.locator(within).getByText(text).first().waitFor();
  const press = (name: string, tab = page) => tab.getByRole("button", { name, exact: true }).last().click();
  const act = async (label: string, verb = label) => {
    await press(label);
    await page.getByRole("dialog").getByRole("button", { name: verb }).click();
    await page.getByRole("dialog").waitFor({ state: "detached" });
  };
  const submit = async (spec: object) => (await cluster.admin.submit(spec)).job.id;

  test("a link works once, a token signs in too, and rights are the API's", async () => {
    const ann = await cluster.addUser("ann");
    const { stdout: link } = await cluster.launch(["ui", "--print"], { env: { BERTH_TOKEN: ann.token } }).done;
    const tab = await browser.newPage();
    tab.setDefaultTimeout(90_000);
    await tab.goto(link);
    await tab.getByText("ann", { exact: true }).waitFor();
    expect(tab.url()).toBe(`${cluster.server.url}/ui/`);
    const { token } = JSON.parse(await tab.evaluate("localStorage.getItem('berth.session')"));
    await press("Sign out", tab);
    await expect.poll(() => cluster.client({ token }).me().catch(String), { timeout: 90_000 }).toContain("signed out");
    await tab.goto(link);
    await tab.getByText("The link has been used").waitFor();

    await visit(`jobs/${await submit({ name: "private", command: ["echo", "secret"] })}`, tab);
    await tab.getByLabel("Token").fill(ann.token);
    await tab.keyboard.press("Enter");
    await tab.getByRole("table", { name: "Attempts" }).getByText("succeeded").waitFor();
    expect(await tab.locator("main").innerText()).not.toContain("secret");
    expect(await tab.evaluate("JSON.stringify(localStorage) + document.cookie")).not.toContain(ann.token);
    await cluster.admin.newToken("ann");
    await tab.getByRole("heading", { name: "Sign in" }).waitFor();
    await tab.close();
  });

  test("a job goes from waiting to done, with its reason, its hold and its live output", async () => {
    const blocker = await submit({ name: "blocker", command: ["sleep", "600"], gpus: 1, timeLimitMs: 600_000 });
    const gate = cluster.sandbox.path("gate");
    const script = `echo begun; until test -e ${gate}; do sleep 0.05; done; printf finished >&2`;
    await submit({ name: "patient", command: ["sh", "-c", script], gpus: 1 });
    await page.getByRole("img", { name: /^n1: running blocker;.*held for patient/ }).waitFor();
    await see(/^0 now, 1 by /);

    await page.getByRole("link", { name: "Jobs", exact: true }).click();
    await page.keyboard.press("/");
    await page.keyboard.type("PATI");
    await page.getByRole("link", { name: "patient" }).click();
    await see(/GPU/, ".why");
    await cluster.admin.cancel(blocker);
    await see("begun", ".output");
    await see("running", ".heading");
    cluster.sandbox.write("gate", "");
    await see("succeeded", ".heading");
    await see("finished", ".output");
    expect(await page.getByRole("log").innerText()).toBe("begun\nfinished");
  });

  test("a job whose results are not whole says what is missing, where it is and why", async () => {
    const id = await submit({
      command: ["truncate", "-s", "5T", "huge"],
      downloads: [{ path: "huge" }],
    });
    await visit(`jobs/${id}`);
    await see("failed", ".heading");
    await see("Its results are not whole");
    await see(/"huge" could not be kept whole, and stays on node n\d at ".*huge": /);
    await cluster.admin.collect(id, { discard: true });
    await see(/"huge" was lost/);
  });

  test("dragging over free space reserves those nodes for that time", async () => {
    await visit("?span=10800");
    await page.getByRole("img", { name: /^n2/ }).waitFor();
    const { x, y, width, height } = (await page.locator(".plot").boundingBox())!;
    await page.mouse.move(x + width * (0.35 + 1 / 6), y + 10);
    await page.mouse.down();
    await page.mouse.move(x + width * (0.35 + 3 / 6), y + height - 10, { steps: 3 });
    await page.mouse.up();
    const draggedAtMs = Date.now();
    await page.getByLabel("Name", { exact: true }).fill("dragged");
    await page.keyboard.press("Enter");
    await page.getByRole("img", { name: /^n2:.*reserved for dragged/ }).waitFor();
    const [{ nodes, start, end }] = await cluster.admin.reservations();
    expect(nodes).toEqual(["n1", "n2"]);
    // The drag snaps to two minutes at this zoom.
    expect(Math.abs(Date.parse(start) - draggedAtMs - 1_800_000)).toBeLessThan(150_000);
    expect(Math.abs(Date.parse(end) - Date.parse(start) - 3_600_000)).toBeLessThan(150_000);

    await page.mouse.move(x + width * 0.7, y + 20);
    await see("Reservation dragged", ".tip");
    await page.mouse.click(x + width * 0.7, y + 20);
    await act("Cancel", "Cancel it");
    await see("Nothing is reserved");
  });

  test("the keys pan and zoom the timeline, and the address keeps the view", async () => {
    await visit("");
    await page.getByRole("region", { name: /^Timeline/ }).focus();
    for (const key of ["+", "ArrowLeft"]) await page.keyboard.press(key);
    await page.waitForURL(/span=5400&from=/);
    await page.reload();
    expect(await page.getByRole("button", { name: "Now" }).getAttribute("aria-pressed")).toBe("false");
  });

  test("markup in a name, an item or output is shown as text", async () => {
    const id = await submit({ name: MARKUP, command: ["echo", "{}"], items: [MARKUP, "plain"] });
    await visit(`jobs/${id}`);
    for (const place of [".heading", ".output", "table[aria-label=Tasks]"]) await see(MARKUP, place);
    const strays = () => page.evaluate("[typeof ran, document.querySelectorAll('#root img, #root script').length]");
    expect(await strays()).toEqual(["undefined", 0]);
    await page.getByRole("link", { name: "Jobs", exact: true }).click();
    await see(MARKUP, "table");
    expect(await strays()).toEqual(["undefined", 0]);
  });

  test("a pasted file's error is shown at its line; mended, it runs, and can be retried", async () => {
    const marker = cluster.sandbox.path("tried");
    const file = `type: task\nname: pasted\ncommands:\n  - test -e ${marker} || { touch ${marker}; exit 1; }\n  - echo second\n`;
    await visit("submit");
    await page.getByLabel("File").fill(`${file}retrise: 0`);
    await press("Submit");
    await see(/retrise.*retries/, "mark[data-line='6']");
    await page.getByLabel("File").fill(file);
    await press("Submit");
    await see("failed", ".heading");
    await act("Retry");
    await see("second", ".output");
  });

  test("a cell of a million-task array opens down to one task", async () => {
    await visit(`jobs/${await submit({ command: ["true"], array: "1-1000000", suspended: true })}`);
    const grid = page.getByLabel("Tasks by state");
    await see("A cell is 1,000 tasks");
    for (const key of ["ArrowRight", "ArrowRight"]) await grid.press(key);
    await see("Tasks 1001 to 2000: 1,000 pending");
    await grid.press("Enter");
    await see("Task 1002: pending");
    await grid.press("Enter");
    await page.getByRole("heading", { name: "Task 1002", exact: true }).waitFor();
    await act("Cancel", "Cancel the job");
    await see("1,000,000 cancelled");
  });

  test("a workflow is drawn and resumed, votes are shown, and a node is drained", async () => {
    const graph = [
      { name: "ask", template: "ask" },
      { name: "then", template: "say", depends: "ask" },
    ];
    const templates = { main: { graph }, ask: { pause: {} }, say: { run: { command: ["echo", "went on"] } } };
    const verified = await submit({ command: ["echo", "42"], verify: 2 });
    await visit(`jobs/${await submit({ workflow: { entry: { template: "main" }, templates } })}`);
    await see("suspended", ".graph");
    await act("Resume");
    await page
      .locator(".graph")
      .getByRole("link", { name: /then succeeded/ })
      .click();
    await see("went on", ".output");

    await visit(`jobs/${verified}`);
    for (const vote of ["accepted", "agrees"]) await see(vote, "table[aria-label=Votes]");

    await visit("nodes?match=n2");
    await act("Drain");
    await see("drained", "table");
    expect((await cluster.node("n2"))?.state).toBe("drained");
  });

  test("the join token is rotated, and the new one is only on the server", async () => {
    const old = cluster.server.token("join");
    await visit("nodes");
    await press("Rotate join token");
    await press("Rotate");
    await until(() => cluster.server.token("join") !== old);
    expect(await page.content()).not.toContain(cluster.server.token("join"));
  });

  test("neither a service's page nor another site can use the session", async () => {
    const port = await freePort();
    const site = spawn(process.execPath, [STRANGER], { env: { BERTH_PORT: String(port) } });
    onTestFinished(() => void site.kill());
    await Promise.all([
      once(site.stdout, "data"),
      deploy(cluster.admin, "stranger", {}, { command: [process.execPath, STRANGER] }),
    ]);
    const { url } = cluster.server;
    for (const [address, storage] of [
      [`${url}/services/stranger/`, "blocked"],
      [`http://127.0.0.1:${port}/`, "null"],
    ]) {
      const tab = await page.context().newPage();
      const opened = tab.waitForEvent("popup");
      await tab.goto(address);
      const outcomes = await tab.evaluate(`probe(${JSON.stringify(url)})`);
      expect(outcomes, address).toEqual({ storage, read: "blocked", frame: "blocked", worker: "blocked" });
      const popup = await opened;
      await popup.waitForLoadState();
      await expect(tab.evaluate("popup.localStorage.getItem('berth.session')")).rejects.toThrow();
      await Promise.all([popup.close(), tab.close()]);
    }
    expect(await cluster.admin.jobs({ name: "forged" })).toEqual([]);
    const { headers } = await fetch(`${url}/ui/`);
    expect(headers.get("content-security-policy"), "no service's script is allowed").toMatch(
      /script-src 'sha256-[^' ]+';/,
    );

    const eve = await cluster.addUser("eve");
    await page.goto((await eve.signInLink()).url);
    await page.getByRole("dialog", { name: "Sign in as eve?" }).getByRole("button", { name: "Back" }).click();
    await see("admin", ".who");
  });

  test("a schedule tells its next run in the reader's time, and half a screen has more than a phone's columns", async () => {
    await visit(`jobs/${await submit({ command: ["true"], name: "yearly", schedule: { cron: ["0 0 1 7 *"] } })}`);
    await see(/next run is at (\d{4}-07-01 )?05:30:00$/, ".why");
    await visit("nodes");
    await page.setViewportSize({ width: 900, height: 800 });
    onTestFinished(() => page.setViewportSize({ width: 1280, height: 800 }));
    await page.reload();
    await page.getByRole("columnheader", { name: "CPUs" }).waitFor();
  });

  test("a service is scaled from its page", async () => {
    await deploy(cluster.admin, "api");
    await visit(`jobs/${(await cluster.admin.job("api")).id}`);
    await press("Scale");
    await page.getByRole("spinbutton").fill("2");
    await page.keyboard.press("Enter");
    await see("2 of 2");
  });

  test("it says when it has lost the server, and goes on by itself", async () => {
    await visit("overview");
    await see("Dominant share");
    await cluster.server.kill();
    await see("Lost the server", "#root");
    await cluster.server.start();
    await until(async () => (await page.getByRole("alert").count()) === 0);
    await see("Dominant share");
    expect(faults, "errors, breaches of the policy, and requests to elsewhere, in all of the above").toEqual([]);
  });
});
