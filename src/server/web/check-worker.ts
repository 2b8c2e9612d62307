import { answerErrands } from "../threads/worker-side.ts";
import { checkFile, type PastedFile } from "./check.ts";

answerErrands((file: PastedFile) => ({ value: checkFile(file) }));
