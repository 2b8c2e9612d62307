import { join } from "node:path";
import type { Browser } from "playwright-core";
import type { JobSpec } from "../src/client/index.ts";
import { launchChromium, signedIn } from "../test/support/browser.ts";
import { TestCluster } from "../test/support/cluster.ts";
import { makeBusy } from "./busy-cluster.ts";

/** Makes the README's picture. Given a directory, it also puts there every view, light, dark and narrow. */

const TIMELINE = "?span=160";

const LOOKS = {
  light: { colorScheme: "light" },
  dark: { colorScheme: "dark" },
  narrow: { viewport: { width: 390, height: 800 } },
} as const;

const WORKFLOW: JobSpec["workflow"] = {
  entry: { template: "main" },
  templates: {
    main: {
      graph: [
        { name: "fetch", template: "say" },
        { name: "lint", template: "say", depends: "fetch" },
        { name: "test", template: "say", depends: "fetch", loop: { items: ["linux", "mac", "bsd"] } },
        { name: "approve", template: "ask", depends: "lint && test" },
        { name: "publish", template: "say", depends: "approve && fetch" },
      ],
    },
    say: { run: { command: ["echo", "done"], cpus: 0.1 } },
    ask: { pause: {} },
  },
};

/** Adds the kinds of job that the timeline does not need, and gives each view's address. */
async function everyView(cluster: TestCluster): Promise<Record<string, string>> {
  const { admin } = cluster;
  const fleet = { type: "fleet", name: "burst", nodes: "2..4", provider: "local", resources: { cpu: 4 } };
  await cluster.berth("apply", "-f", cluster.sandbox.write("fleet.json", JSON.stringify(fleet)));
  const submit = async (spec: JobSpec): Promise<string> =>
    `jobs/${(await admin.submit({ cpus: 0.1, ...spec })).job.id}`;
  const named = async (name: string): Promise<string> => `jobs/${(await admin.jobs({ name }))[0]?.id}`;
  const flaky = ["sh", "-c", "sleep 0.3; test $((BERTH_TASK_INDEX % 17)) != 0"];
  const lists = ["overview", "jobs", "nodes", "fleets", "reservations", "events", "submit"];
  return {
    timeline: TIMELINE,
    waiting: await named("distill"),
    workflow: await submit({ name: "release", workflow: WORKFLOW }),
    votes: `${await submit({ name: "checked", command: ["echo", "42"], array: "1-4", verify: 2 })}?task=1`,
    array: await submit({ name: "thumbnails", command: flaky, array: "1-3000", maxParallel: 3, timeLimitMs: 5_000 }),
    service: await named("search-api"),
    failed: await named("index"),
    ...Object.fromEntries(lists.map((name) => [name, name])),
  };
}

async function shoot(
  browser: Browser,
  cluster: TestCluster,
  look: keyof typeof LOOKS,
  views: Record<string, string>,
  pathOf: (view: string) => string,
): Promise<void> {
  const page = await signedIn(browser, cluster.admin, { viewport: { width: 1280, height: 764 }, ...LOOKS[look] });
  for (const [view, address] of Object.entries(views)) {
    await page.goto(`${cluster.server.url}/ui/${address}`);
    await page
      .locator(view === "timeline" ? ".row" : "h1")
      .first()
      .waitFor();
    await page.waitForTimeout(800);
    await page.screenshot({
      path: pathOf(view),
      style: view === "timeline" ? "" : "#root { height: auto }",
      fullPage: true,
    });
  }
  await page.context().close();
}

const directory = process.argv[2];
const browser = await launchChromium();
const cluster = new TestCluster();
try {
  await makeBusy(await cluster.start());
  await shoot(browser, cluster, "light", { timeline: TIMELINE }, () => "docs/images/timeline.png");
  if (directory) {
    const views = await everyView(cluster);
    const looks = Object.keys(LOOKS) as (keyof typeof LOOKS)[];
    await Promise.all(
      looks.map((look) => shoot(browser, cluster, look, views, (view) => join(directory, `${view}-${look}.png`))),
    );
  }
} finally {
  await browser.close();
  await cluster.destroy();
}
