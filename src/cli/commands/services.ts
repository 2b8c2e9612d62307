import type { Command } from "commander";
import { LIMITS } from "../../model/base/limits.ts";
import { type ClientOptions, clientCommand, connect } from "../connection/connect.ts";
import { integer } from "../input/flags.ts";
import { describeReplicas, jobTitle } from "../jobs/outcome.ts";
import { inform, report } from "../terminal/output.ts";

export function register(program: Command): void {
  clientCommand(program, "scale <id>", "set how many replicas a service has")
    .argument("<replicas>", "how many", integer(0, LIMITS.replicas))
    .action(async (ref: string, replicas: number, options: ClientOptions) => {
      const job = await (await connect(options)).scale(ref, replicas);
      await report(options, job, `${jobTitle(job)}: ${job.service && describeReplicas(job.service)}`);
    });

  const service = program.command("service").description("issue a service's token");
  clientCommand(service, "token <id>", "print a new token that is good for that service alone").action(
    async (ref: string, options: ClientOptions) => {
      const { job, token } = await (await connect(options)).newServiceToken(ref);
      await report(options, { ...job, token }, token);
      inform(`this token is not shown again, and any earlier token of ${job.name} has stopped working`);
    },
  );
}
