import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { sha256 } from "../../src/platform/hash.ts";

const MANIFEST = "application/vnd.oci.image.manifest.v1+json";

/** A registry on loopback that gives one image to one login, and never answers for the repository `stalled`. */
export async function startRegistry(layerFile: string, login: string) {
  const blobs = new Map<string, Buffer>();
  const keep = (mediaType: string, content: Buffer) => {
    const digest = `sha256:${sha256(content)}`;
    blobs.set(digest, content);
    return { mediaType, digest, size: content.length };
  };
  const layer = keep("application/vnd.oci.image.layer.v1.tar", readFileSync(layerFile));
  const architecture = process.arch === "x64" ? "amd64" : process.arch;
  const settings = { architecture, os: "linux", config: {}, rootfs: { type: "layers", diff_ids: [layer.digest] } };
  const config = keep("application/vnd.oci.image.config.v1+json", Buffer.from(JSON.stringify(settings)));
  const manifest = JSON.stringify({ schemaVersion: 2, mediaType: MANIFEST, config, layers: [layer] });

  const seen = { stalled: false };
  const server = createServer(({ url = "", headers }, response) => {
    if (headers.authorization !== `Basic ${btoa(login)}`) {
      response.writeHead(401, { "www-authenticate": 'Basic realm="test"', "content-type": "application/json" });
      response.end('{"errors":[{"code":"UNAUTHORIZED","message":"wrong login"}]}');
    } else if (url.includes("/stalled/")) seen.stalled = true;
    else if (url.includes("/manifests/")) response.writeHead(200, { "content-type": MANIFEST }).end(manifest);
    else response.end(blobs.get(url.split("/").at(-1)!));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { host, seen, close: () => server.close().closeAllConnections() };
}
