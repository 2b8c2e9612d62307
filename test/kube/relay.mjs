// Joins two network namespaces through Unix sockets, with no interface between them.
// Usage: relay.mjs FROM TO [FROM TO]..., each a loopback port or a path.
import { connect, createServer } from "node:net";

const place = (word) => (/^\d+$/.test(word) ? { host: "127.0.0.1", port: Number(word) } : { path: word });

for (const words = process.argv.slice(2); words.length > 0; ) {
  const [from, to] = words.splice(0, 2).map(place);
  createServer((near) => {
    const far = connect(to);
    near.on("error", () => far.destroy()).pipe(far);
    far.on("error", () => near.destroy()).pipe(near);
  }).listen(from);
}
