import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { END_OF_ARCHIVE, encodeHeader, paddingAfter } from "../platform/bundles/tar.ts";
import type { Shell } from "./login/session.ts";

export const OWN_PLATFORM = `${process.platform}-${process.arch}`;

/** By path within a bundle. */
type Files = Record<string, Uint8Array | string>;

/** Of a package, what is needed to load it. */
const LOADED = /(^|\/)(package\.json|LICENSE\.txt|index\.js|[^/]+\.(cjs|node))$/;

/** The directory appears whole or not at all. Hosts that share a home may race to make it, and either's will do. */
const UNPACK = `
umask 077
mkdir -p "$1"
draft=$(mktemp -d "$1/draft.XXXXXX")
trap 'rm -rf "$draft"' EXIT
umask 022
tar -xzmof - -C "$draft"
mv "$draft/$2" "$1/" 2>/dev/null || test -d "$1/$2"
`;

/** A directory for hosts, packed once and only if some host lacks it. Its name stands for its content. */
export class Bundle {
  private packed: Promise<Buffer> | undefined;

  constructor(
    readonly name: string,
    private readonly files: () => Files,
  ) {}

  archive(): Promise<Buffer> {
    this.packed ??= this.pack();
    return this.packed;
  }

  async send(shell: Shell, programs: string): Promise<void> {
    await shell({ text: UNPACK, args: [programs, this.name] }, await this.archive());
  }

  private pack(): Promise<Buffer> {
    const entries = Object.entries(this.files()).flatMap(([path, content]) => {
      const data = typeof content === "string" ? Buffer.from(content) : content;
      const header = encodeHeader({
        path: `${this.name}/${path}`,
        type: "File",
        mode: 0o755,
        size: data.length,
        mtimeMs: 0,
      });
      return [header, data, Buffer.alloc(paddingAfter(data.length))];
    });
    return promisify(gzip)(Buffer.concat([...entries, END_OF_ARCHIVE]), { level: 1 });
  }
}

function filesOf(directory: string, prefix: string, wanted: RegExp): Files {
  const paths = readdirSync(directory, { recursive: true, encoding: "utf8" }).filter((path) => wanted.test(path));
  return Object.fromEntries(paths.sort().map((path) => [`${prefix}${path}`, readFileSync(join(directory, path))]));
}

/** koffi and its native file, if npm has installed that file for the platform. */
function koffiFor(platform: string): Files {
  const packageFiles = (name: string, entry: string): Files => filesOf(dirname(entry), `node_modules/${name}/`, LOADED);
  const native = `@koromix/koffi-${platform}`;
  try {
    const koffi = createRequire(import.meta.url).resolve("koffi");
    return { ...packageFiles("koffi", koffi), ...packageFiles(native, createRequire(koffi).resolve(native)) };
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "MODULE_NOT_FOUND") return {};
    throw error;
  }
}

/** What this machine can give to hosts. */
export class Bundles {
  /** The Node that runs this program. */
  readonly node = new Bundle(`node-${process.version}-${OWN_PLATFORM}`, () => ({
    node: readFileSync(process.execPath),
  }));
  private readonly releases = new Map<string, Bundle>();

  /** The agent and its launcher, which the build bundles with all their packages but koffi. */
  release(platform: string): Bundle {
    const known = this.releases.get(platform);
    if (known) return known;
    const files: Files = {
      "package.json": '{ "type": "module" }\n',
      ...filesOf(fileURLToPath(new URL("./host", import.meta.url)), "", /\.js$|^bin\/berth$/),
      ...koffiFor(platform),
    };
    const hash = createHash("sha256");
    for (const [path, data] of Object.entries(files)) hash.update(`${path}\0${data.length}\0`).update(data);
    const release = new Bundle(`release-${hash.digest("hex").slice(0, 12)}`, () => files);
    this.releases.set(platform, release);
    return release;
  }
}
