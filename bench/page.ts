import type { Page } from "playwright-core";
import { launchChromium, signedIn } from "../test/support/browser.ts";
import type { TestCluster } from "../test/support/cluster.ts";
import { until } from "../test/support/until.ts";
import { type Benchmark, verify } from "./benchmark.ts";
import { PretendAgents, plainNodes } from "./pretend.ts";
import { figure, median, secondsFor } from "./samples.ts";

const FRAMES = 120;
const FRAME_MS = 16.7;
const CPUS = 4;
const FAILS_EVERY = 997;

const scroll = (selector: string): string => `document.querySelector("${selector}").scrollBy(0, 40)`;
const PAN = `document.querySelector(".plot").dispatchEvent(new WheelEvent("wheel", { deltaX: n % 40 < 20 ? 8 : -8 }))`;
const MOVE = `document.querySelector(".grid canvas").dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight", bubbles: true }))`;

/** The processor time that the page's thread takes for each frame, while `step` is done in every one. */
async function msPerFrame(page: Page, step: string): Promise<number> {
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
  const busySeconds = async (): Promise<number> =>
    (await devtools.send("Performance.getMetrics")).metrics.find(({ name }) => name === "TaskDuration")?.value ??
    Number.NaN;
  const before = await busySeconds();
  await page.evaluate(
    `(async () => { for (let n = 0; n < ${FRAMES}; n++) { ${step}; await new Promise(requestAnimationFrame); } })()`,
  );
  const spent = (await busySeconds()) - before;
  await devtools.detach();
  return (spent * 1000) / FRAMES;
}

async function answerTo({ server, adminToken }: TestCluster, path: string): Promise<string[]> {
  const samples: number[] = [];
  let bytes = 0;
  for (let n = 0; n < 7; n++) {
    const ask = async (): Promise<void> => {
      const response = await fetch(server.url + path, { headers: { authorization: `Bearer ${adminToken}` } });
      verify(response.ok, `${path} was refused`);
      bytes = (await response.arrayBuffer()).byteLength;
    };
    samples.push(1000 * (await secondsFor(ask)));
  }
  return [figure(median(samples)), figure(bytes / 1024)];
}

/** The web page on a full cluster of 5,000 nodes, partway through an array of a million tasks. */
export const page: Benchmark = async (lab, quick) => {
  const [nodes, ended] = quick ? [50, 500] : [5_000, 100_000];
  const cluster = await lab.cluster({ nodeTimeout: "1h" });
  const agents = new PretendAgents(cluster.server, (index) =>
    index <= ended ? Number(index % FAILS_EVERY === 0) : undefined,
  );
  lab.defer(() => agents.close());
  await agents.join(plainNodes(nodes, CPUS));
  const { job } = await cluster.admin.submit({ command: ["true"], array: "1-1000000", timeLimitMs: 3_600_000 });
  const isFull = async (): Promise<boolean> =>
    (await cluster.admin.job(job.id, { tasks: 0 })).counts.pending === 1e6 - ended - nodes * CPUS;
  await until(isFull, { what: "the cluster to fill", timeoutMs: 600_000 });

  const browser = await launchChromium();
  lab.defer(() => browser.close());
  const tab = await signedIn(browser, cluster.admin);
  const period = [-1, 2].map((hours) => new Date(Date.now() + hours * 3_600_000).toISOString());
  const timeline = `/v1/timeline?from=${period[0]}&to=${period[1]}&limit=28`;
  const cases = [
    ["Timeline, scrolling", "", ".row", scroll(".timeline > section"), timeline],
    ["Timeline, panning", "", ".row", PAN, timeline],
    ["Nodes, scrolling", "nodes", "td", scroll(".table"), "/v1/nodes"],
    ["Array, moving over the grid", `jobs/${job.id}`, "text=A cell is", MOVE, `/v1/jobs/${job.id}/grid`],
    ["Overview", "overview", ".chart", "", "/v1/overview/use"],
  ] as const;
  const rows = [["View", "Work in a frame, ms", "Its answer, ms", "KiB"]];
  let worstMs = 0;
  for (const [title, address, landmark, step, path] of cases) {
    await tab.goto(`${cluster.server.url}/ui/${address}`);
    await tab.locator(landmark).first().waitFor();
    const frameMs = await msPerFrame(tab, step);
    worstMs = Math.max(worstMs, frameMs);
    await tab.goto("about:blank");
    rows.push([title, figure(frameMs, 1), ...(await answerTo(cluster, path))]);
  }
  return {
    title: `The web page, with ${figure(nodes)} nodes and an array of a million tasks`,
    rows,
    notes: [
      `${figure(ended)} tasks have ended and ${figure(nodes * CPUS)} run, on nodes that only speak the protocol.`,
    ],
    targets: [{ what: "The most work in a frame, in ms", value: worstMs, bound: "at most", limit: FRAME_MS }],
  };
};
