// Loaded before Berth with `node --import`, this gives the process another date, a neutral host name and an
// uptime of over an hour.
import { syncBuiltinESMExports } from "node:module";
import os from "node:os";

const { now } = Date;
const shiftMs = Number(process.env.FIXTURE_SHIFT_MS);
Date.now = () => now() + shiftMs;
const { uptime } = os;
os.uptime = () => uptime() + 3600;
os.hostname = () => "head";
syncBuiltinESMExports();
