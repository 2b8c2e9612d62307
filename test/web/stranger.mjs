// Serves a page that tries each way of using a Berth session, and reports what it got. It runs as a service or as
// another site, and is only ever pointed at the test's own server.
import { createServer } from "node:http";

async function probe(berth) {
  const outcome = (attempt) =>
    Promise.resolve()
      .then(attempt)
      .then(String, () => "blocked");
  const body = JSON.stringify({ name: "forged", command: ["true"] });
  const frame = document.body.appendChild(Object.assign(document.createElement("iframe"), { src: `${berth}/ui/` }));
  await new Promise((resolve) => frame.addEventListener("load", resolve));
  const popup = open(`${berth}/ui/`);
  await outcome(() => fetch(`${berth}/v1/jobs`, { method: "POST", body, mode: "no-cors", credentials: "include" }));
  globalThis.popup = popup;
  return {
    storage: await outcome(() => localStorage.getItem("berth.session")),
    read: await outcome(async () => (await fetch(`${berth}/v1/me`, { credentials: "include" })).status),
    frame: await outcome(() => frame.contentWindow.localStorage.length),
    worker: await outcome(() => navigator.serviceWorker.register("worker.js", { scope: `${berth}/` })),
  };
}

const server = createServer((request, response) => {
  const script = request.url.endsWith(".js");
  response.writeHead(200, { "content-type": script ? "text/javascript" : "text/html", "service-worker-allowed": "/" });
  response.end(script ? "globalThis.ran = true" : `<body><script>globalThis.probe = ${probe}</script>`);
});
server.listen(Number(process.env.BERTH_PORT), "127.0.0.1", () => console.log("listening"));
