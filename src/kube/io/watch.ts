import type { IncomingMessage } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import type { V1ListMeta, V1ObjectMeta } from "@kubernetes/client-node";
import { describeError } from "../../platform/errors.ts";
import type { Watcher } from "../host/host.ts";
import { type ApiServer, answerOf } from "./api-server.ts";

const PAGE_SIZE = 500;
const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 2_000;

/** The API server ends each watch after this long, so one that is silent for longer has lost its connection. */
const WATCH_SECONDS = 45;

const GONE = 410;

/** What an API server says when it is behind the version asked for, as after etcd was restored. */
const TOO_NEW = 504;

interface Item {
  metadata?: V1ObjectMeta;
}

type WatchEvent<Watched> =
  | { type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK"; object: Watched }
  | { type: "ERROR"; object: { code?: number; message?: string } };

/** Managed fields are often half of an object, and of no use here. */
function withoutManagedFields<Watched extends Item>(item: Watched): Watched {
  if (item.metadata) item.metadata.managedFields = undefined;
  return item;
}

async function* linesOf(response: IncomingMessage): AsyncGenerator<string[]> {
  let rest = "";
  for await (const piece of response.setEncoding("utf8")) {
    const lines = (rest + piece).split("\n");
    rest = lines.pop() ?? "";
    yield lines;
  }
}

/** Lists, watches from the list's version, resumes from the last one seen, and lists again if that has expired. */
export class Watch<Watched extends Item> {
  private version: string | undefined;
  constructor(
    private readonly server: ApiServer,
    private readonly path: string,
    private readonly watcher: Watcher<Watched>,
    private readonly signal: AbortSignal,
  ) {}

  async run(): Promise<void> {
    const { signal } = this;
    for (let pauseMs = FIRST_PAUSE_MS; !signal.aborted; ) {
      try {
        this.version ??= await this.list();
        await this.follow();
        pauseMs = FIRST_PAUSE_MS;
      } catch (error) {
        if (!signal.aborted) this.watcher.interrupted(describeError(error));
        pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS);
      }
      await sleep(pauseMs, undefined, { signal }).catch(() => {});
    }
  }

  private async list(): Promise<string> {
    const items: Watched[] = [];
    let page: V1ListMeta & { continue?: string } = {};
    do {
      const query = new URLSearchParams({ limit: `${PAGE_SIZE}`, continue: page.continue ?? "" });
      const { status, message, body } = await this.server.ask(`${this.path}?${query}`, { signal: this.signal });
      if (status !== 200) throw new Error(message);
      const list: { metadata: V1ListMeta; items: Watched[] } = JSON.parse(body);
      for (const item of list.items) items.push(withoutManagedFields(item));
      page = list.metadata;
    } while (page.continue);
    this.watcher.listed(items);
    return page.resourceVersion ?? "";
  }

  private async follow(): Promise<void> {
    const query = `watch=true&allowWatchBookmarks=true&timeoutSeconds=${WATCH_SECONDS}&resourceVersion=${this.version}`;
    const response = await this.server.send(`${this.path}?${query}`, { signal: this.signal });
    if (response.statusCode !== 200) {
      const { status, message } = await answerOf(response);
      this.refused(status, message);
    }
    this.watcher.interrupted(null);
    for await (const lines of linesOf(response)) {
      for (const line of lines) {
        const event: WatchEvent<Watched> = JSON.parse(line);
        if (event.type === "ERROR") this.refused(event.object.code, event.object.message);
        this.version = event.object.metadata?.resourceVersion;
        if (event.type === "DELETED") this.watcher.deleted(withoutManagedFields(event.object));
        else if (event.type !== "BOOKMARK") this.watcher.changed(withoutManagedFields(event.object));
      }
    }
  }

  private refused(status: number | undefined, message: string | undefined): never {
    if (status === GONE || status === TOO_NEW) this.version = undefined;
    throw new Error(message);
  }
}
