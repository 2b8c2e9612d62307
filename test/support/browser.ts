import { type Browser, type BrowserContextOptions, chromium, type Page } from "playwright-core";
import type { Berth } from "../../src/client/index.ts";
import { findProgram } from "./programs.ts";

export const INSTALL_CHROMIUM = "apt-get install chromium fonts-inter";

/** It can reach nothing but loopback: no other name or address resolves. */
export function launchChromium(): Promise<Browser> {
  return chromium.launch({
    executablePath: findProgram("chromium"),
    args: [
      "--disable-background-networking",
      "--disable-component-update",
      "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
  });
}

/** A tab in a profile of its own, signed in by a link as that client's user. */
export async function signedIn(browser: Browser, client: Berth, options: BrowserContextOptions = {}): Promise<Page> {
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options });
  context.setDefaultTimeout(90_000);
  const page = await context.newPage();
  await page.goto((await client.signInLink()).url);
  await page.getByRole("heading", { name: "Timeline" }).waitFor();
  return page;
}
