import { serveWorkItems } from "../threads/worker-side.ts";
import { checkFile, type PastedFile } from "./check.ts";

serveWorkItems((file: PastedFile) => ({ value: checkFile(file) }));
