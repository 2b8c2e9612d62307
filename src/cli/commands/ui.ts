import { join } from "node:path";
import type { Command } from "commander";
import { makeDirectorySync } from "../../platform/os/directories.ts";
import { writePrivately } from "../../platform/os/files.ts";
import { type ClientOptions, clientCommand, connect } from "../connection/connect.ts";
import { localPaths } from "../local/state.ts";
import { inform, report } from "../terminal/output.ts";

export function register(program: Command): void {
  clientCommand(program, "ui", "open the web page, signed in")
    .option("--print", "only print the link, which works once and for five minutes")
    .action(async (options: ClientOptions & { print?: boolean }) => {
      const link = await (await connect(options)).signInLink();
      await report(options, link, link.url);
      if (options.print || options.json) return;
      const opened = await openInBrowser(link.url);
      inform(`${opened ? "If no page opens, use" : "No browser was found; open"} that link within five minutes.`);
    });
}

function opener(): string | undefined {
  const { BROWSER, DISPLAY, WAYLAND_DISPLAY } = process.env;
  if (BROWSER) return BROWSER;
  if (process.platform === "darwin") return "open";
  if (process.platform === "win32") return "explorer";
  return DISPLAY || WAYLAND_DISPLAY ? "xdg-open" : undefined;
}

/** Every user of the machine can see a program's arguments, so the browser gets a private file that leads on. */
async function openInBrowser(url: string): Promise<boolean> {
  const program = opener();
  if (!program) return false;
  const { home } = localPaths();
  const path = join(home, "ui.html");
  makeDirectorySync(home, 0o700);
  const target = url.replace(/[&"]/g, (character) => `&#${character.charCodeAt(0)};`);
  writePrivately(path, `<!doctype html><meta http-equiv="refresh" content="0; url=${target}">\n`);
  const { spawn } = await import("node:child_process");
  const browser = spawn(program, [path], { detached: true, stdio: "ignore" });
  browser.unref();
  return new Promise((resolve) => browser.once("spawn", () => resolve(true)).once("error", () => resolve(false)));
}
