import { describe, expect, onTestFinished, test } from "vitest";
import { bundlePage } from "../../scripts/bundle-page.ts";
import { useCluster } from "../server/support.ts";
import { INSTALL_CHROMIUM, launchChromium, signedIn } from "../support/browser.ts";
import { distDir } from "../support/dist.ts";
import { needs } from "../support/needs.ts";

const WITHOUT_ROOT = ["unshare", "--user", "--map-user=65534", "--map-group=65534"];

describe.runIf(needs("unshare", "apt install util-linux"))("a node whose agent has no root", () => {
  const c = useCluster({ openNodes: false, agents: { n1: { under: WITHOUT_ROOT } } });
  const berth = async (...args: string[]) => (await c.launch(args).done).stdout;

  test("says so first thing, and takes only administrators' work until it is opened", async () => {
    expect(c.agent("n1").log().split("\n")[0]).toContain("berth node open n1");
    const [ann, bob] = await Promise.all(["ann", "bob"].map((name) => c.addUser(name)));
    const [hers, his] = await Promise.all([ann, bob].map((user) => user.submit({ command: ["true"] })));
    expect(hers.warnings.join()).toContain("cannot keep users apart");
    expect(await berth("run", "--", "echo", "ran")).toBe("ran\n");
    expect(await berth("why", `${hers.job.id}`)).toContain("berth node open n1");

    expect(await berth("node", "open", "n1", "--to", "ann")).toContain("administrators and ann");
    expect((await ann.wait(hers.job.id)).state).toBe("succeeded");
    await c.agent("n1").restart();
    expect(await berth("nodes")).toContain("administrators and ann");
    expect((await bob.why(his.job.id)).code).toBe("closed");
    await berth("node", "close", "n1");
    expect((await c.admin.audit()).violations).toEqual([]);
  });

  test.runIf(needs("chromium", INSTALL_CHROMIUM))("is opened on the page", async () => {
    const [browser] = await Promise.all([launchChromium(), bundlePage(distDir())]);
    onTestFinished(() => browser.close());
    const page = await signedIn(browser, c.admin);
    await page.goto(`${c.server.url}/ui/nodes`);
    await page.getByText("only for administrators").waitFor();
    await page.getByRole("button", { name: "Open", exact: true }).click();
    await page.getByRole("dialog").getByRole("button", { name: "Open" }).click();
    await page.getByText("only for administrators").waitFor({ state: "detached" });
    expect((await c.node("n1"))?.access).toBe("everyone");
  });
});
