import { describe } from "vitest";
import { Machine, Process } from "../../sim/engine/machine.ts";
import { faultlessPlan } from "../../sim/engine/plan.ts";
import { Random } from "../../sim/engine/random.ts";
import { Simulation } from "../../sim/engine/simulation.ts";
import { Database } from "../../sim/store/database.ts";
import { historyOf } from "../../sim/store/history.ts";
import { leaderContract } from "../store/contract/leader.ts";

/** The store as a simulated server has it. Each call lets the simulation run until the answer has arrived. */
function simulatedStore() {
  const simulation = new Simulation(faultlessPlan([]), new Random(1));
  const database = new Database(simulation);
  const store = database.storeFor(new Process(new Machine(simulation, "s1")));
  const operations = Object.entries(store).map(([name, operation]) => [
    name,
    async (...args) => (await Promise.all([operation(...args), simulation.run(0)]))[0],
  ]);
  return {
    ...Object.fromEntries(operations),
    history: (read) => read(historyOf(database.tables)),
    create: (_identity, admin) => database.tables.users.set(admin.name, admin),
    close() {},
  };
}

describe("the simulator's store", () => leaderContract(async () => ({ simulated: simulatedStore() })));
