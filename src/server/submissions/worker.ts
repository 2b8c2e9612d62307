import { ok } from "../../model/base/refusal.ts";
import { serveWorkItems } from "../threads/worker-side.ts";
import { pack, prepare } from "./prepare.ts";

serveWorkItems((body: Uint8Array) => {
  const result = prepare(body);
  if (!result.ok) return { value: result };
  const contents = pack(result.value.contents);
  return { value: ok({ ...result.value, contents }), transfer: [contents.bytes] };
});
