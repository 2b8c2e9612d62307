// Loaded before Berth with `node --import`, this gives the process another date and a neutral host name.
import { syncBuiltinESMExports } from "node:module";
import os from "node:os";

const { now } = Date;
const shiftMs = Number(process.env.FIXTURE_SHIFT_MS);
Date.now = () => now() + shiftMs;
os.hostname = () => "head";
syncBuiltinESMExports();
