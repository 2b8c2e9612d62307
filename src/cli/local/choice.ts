import { existsSync, rmSync } from "node:fs";
import { InputError } from "../../model/base/refusal.ts";
import { parseToken } from "../../platform/network/tokens.ts";
import { makeDirectorySync } from "../../platform/os/directories.ts";
import { readIfThere, writePrivately } from "../../platform/os/files.ts";
import type { LocalPaths } from "./state.ts";

/** Commands use the local cluster when no other is named. These checks stop a user who meant to use another. */

/** `server` is empty if the login named none that could be one. */
export function noteLoginAttempt(paths: LocalPaths, server: string): void {
  makeDirectorySync(paths.home, 0o700);
  writePrivately(paths.unfinishedLogin, server);
  rmSync(paths.upMarker, { force: true });
}

export function forgetLoginAttempt(paths: LocalPaths): void {
  rmSync(paths.unfinishedLogin, { force: true });
}

/** `berth up` is the one command that can mean no other cluster. */
export function chooseLocal(paths: LocalPaths): void {
  writePrivately(paths.upMarker, "");
  forgetLoginAttempt(paths);
}

export function isLocalChosen(paths: LocalPaths): boolean {
  return existsSync(paths.upMarker);
}

/** Refuses if the last login failed, or if `BERTH_TOKEN` is another cluster's. */
export function requireNoOtherIntended(paths: LocalPaths): void {
  const server = readIfThere(paths.unfinishedLogin);
  if (server !== undefined) {
    throw new InputError(
      `your last login did not succeed; run \`berth login ${server || "URL"}\`, or \`berth logout\` to use a local cluster`,
    );
  }
  const token = process.env.BERTH_TOKEN?.trim();
  if (token && !mayBeLocal(token, paths)) {
    throw new InputError(
      "BERTH_TOKEN is not a token of a local cluster, and no other is named; set BERTH_SERVER, or run `berth login URL`",
    );
  }
}

function mayBeLocal(token: string, paths: LocalPaths): boolean {
  const [given, own] = [token, readIfThere(paths.adminToken) ?? ""].map((text) => parseToken(text.trim()));
  return given && own ? given.fingerprint === own.fingerprint : existsSync(paths.server);
}
