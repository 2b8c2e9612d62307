import type { Command } from "commander";
import type { TemplateView } from "../../model/wire/workflow-views.ts";
import { localTime } from "../../wording/values.ts";
import { type ClientOptions, clientCommand, connect } from "../connection/connect.ts";
import { print, report, safe } from "../terminal/output.ts";
import { type Column, printTable } from "../terminal/table.ts";

type TemplateOptions = ClientOptions & { shared?: boolean };

const SHARED_HELP = "everyone's, which was applied as a ClusterWorkflowTemplate";
const NONE_YET = "No templates yet. `berth apply -f` stores an Argo WorkflowTemplate.";

const COLUMNS: Column<TemplateView>[] = [
  { title: "TEMPLATE", value: (template) => template.name },
  { title: "FOR", value: (template) => template.user ?? "everyone" },
  { title: "SET", value: (template) => localTime(template.setAt) },
];

export function register(program: Command): void {
  const template = program.command("template").description("list, show or remove stored workflow templates");
  clientCommand(template, "list", "list yours and everyone's").action(async (options: ClientOptions) => {
    const templates = await (await connect(options)).templates();
    await report(options, templates, () => printTable(templates, COLUMNS, NONE_YET));
  });
  clientCommand(template, "show <name>", "print a template as it was applied")
    .option("--shared", SHARED_HELP)
    .action(show);
  clientCommand(template, "remove <name>", "remove a template; jobs that use it go on")
    .option("--shared", SHARED_HELP)
    .action(async (name: string, options: TemplateOptions) => {
      const removed = await (await connect(options)).removeTemplate(name, { shared: options.shared });
      await report(options, removed, `template ${name} is removed`);
    });
}

async function show(name: string, options: TemplateOptions): Promise<void> {
  const templates = await (await connect(options)).templates();
  const found = templates.find((each) => each.name === name && (each.user === null) === (options.shared ?? false));
  if (!found)
    throw new Error(`there is no ${options.shared ? "shared " : ""}template ${name}; see berth template list`);
  await report(options, found, () => {
    for (const line of found.text.trimEnd().split("\n")) print(safe(line));
  });
}
