// A task that passes connections on to its own socket, which serves no process outside it.
import { connect, createServer } from "node:net";

createServer((near) => {
  const far = connect(process.env.BERTH_SOCKET.replace("@", "\0"));
  near.on("error", () => far.destroy()).pipe(far);
  far.on("error", () => near.destroy()).pipe(near);
}).listen(process.argv[2]);
