import { mapTexts, type Tag } from "../../model/expressions/tags.ts";
import type { Call, Template } from "../../model/workflow/spec.ts";
import { cannotRun, type ReadContext } from "../syntax/context.ts";
import type { Field } from "../syntax/field.ts";
import { nearest } from "../syntax/nearest.ts";
import { accepted, readFields } from "../syntax/table.ts";
import type { Callees } from "./calls.ts";
import { byName } from "./fields.ts";
import { readTemplate, type WorkflowDefaults } from "./template.ts";
import { replaceTags } from "./text.ts";

export const TEMPLATE_KINDS = ["WorkflowTemplate", "ClusterWorkflowTemplate"];

function fixedName(name: Field): string {
  return name.text().includes("{{")
    ? name.fail("not supported: a template's name that depends on a parameter")
    : name.text();
}

/** The kind and the name, which together tell one WorkflowTemplate from all others. */
export function titleOf(reference: Field): string {
  const kind = TEMPLATE_KINDS[Number(reference.given("clusterScope")?.boolean() ?? false)];
  return `${kind} ${fixedName(reference.required("name"))}`;
}

/** Gives the `spec` of the WorkflowTemplate that a reference names. */
export type Library = (reference: Field) => Field | undefined;

/** The file's own templates come before the stored ones. */
export function libraryOf(documents: Field[], { templates = [] }: ReadContext): Library {
  const stored = new Map(
    templates.map(({ user, name, text }) => [`${TEMPLATE_KINDS[Number(user === null)]} ${name}`, text]),
  );
  const own = new Map(
    documents.map((whole) => [
      `${whole.child("kind")?.json()} ${whole.child("metadata")?.child("name")?.json()}`,
      whole,
    ]),
  );
  return (reference) => {
    const title = titleOf(reference);
    const text = stored.get(title);
    return (own.get(title) ?? (text === undefined ? undefined : reference.quoting(text)))?.required("spec");
  };
}

/** The templates of one document, which call each other by their bare names. */
interface TemplateScope {
  prefix: string;
  templates: Map<string, Field>;
}

/** An inline template may use what its caller sees. Each such tag becomes an input, and an argument for it. */
function capture(template: Template): { template: Template; arguments: Record<string, string> } {
  const captured = new Map<string, string>();
  const isCallers = ([root = "", kind, name = ""]: string[]): boolean =>
    ["item", "steps", "tasks"].includes(root) ||
    (root === "inputs" && kind === "parameters" && !Object.hasOwn(template.inputs ?? {}, name));
  const asInput = ({ source, paths }: Tag): string | undefined => {
    if (template.stages || template.graph || !paths.some(isCallers)) return undefined;
    if (!captured.has(source)) captured.set(source, `caller-${captured.size}`);
    return `{{inputs.parameters.${captured.get(source)}}}`;
  };
  const changed = mapTexts(template, (text) => replaceTags(text, asInput));
  const inputs = Object.fromEntries([...captured.values()].map((name) => [name, {}]));
  return {
    template: { ...changed, inputs: { ...inputs, ...changed.inputs } },
    arguments: Object.fromEntries([...captured].map(([source, name]) => [name, source])),
  };
}

/** Gathers into one workflow the templates that it calls, from whichever document each is in. */
export class Linker {
  /** Whether a WorkflowTemplate that is referred to could not be found. */
  isPartial = false;
  /** For the workflow's own fields. */
  readonly callees: Callees;
  private readonly own: TemplateScope;
  private readonly scopes = new Map<string, TemplateScope | undefined>();
  /** With the first step that calls each, for messages. */
  private readonly wanted = new Map<string, { field: Field; scope: TemplateScope; step?: string }>();
  private readonly templates = new Map<string, Template>();
  private workflowDefaults?: WorkflowDefaults;

  constructor(
    list: Field | undefined,
    private readonly library: Library,
    private readonly context: ReadContext,
  ) {
    this.own = { prefix: "", templates: byName(list) };
    this.callees = this.calleesIn(this.own, "");
  }

  /** The workflow's own templates that nothing calls. */
  unused(): Field[] {
    return [...this.own.templates].flatMap(([name, field]) => (this.wanted.has(name) ? [] : field));
  }

  /** Reads all that has been called, and all that this calls in turn. */
  link(workflowDefaults: WorkflowDefaults): Record<string, Template> {
    this.workflowDefaults = workflowDefaults;
    for (const [name, { field, scope, step }] of this.wanted) {
      const read = (): Template => readTemplate(field, this.calleesIn(scope, name), workflowDefaults);
      this.templates.set(name, field.withSubject(step ? `step ${step}, template ${name}` : `template ${name}`, read));
    }
    return Object.fromEntries(this.templates);
  }

  private calleesIn(scope: TemplateScope, caller: string): Callees {
    return {
      named: (name, step) => this.want(scope, name, step),
      referenced: (reference, step) => this.referenced(reference, step),
      inline: (field, step) => this.inline(field, scope, `${caller}/${step}`),
    };
  }

  private want(scope: TemplateScope, at: Field, step?: string): string {
    const [name, known] = [fixedName(at), scope.templates];
    const advice = (): string =>
      known.size > 0 ? `; the nearest known one is "${nearest(name, [...known.keys()])}"` : "";
    const field = known.get(name) ?? at.fail(`there is no template ${name}${advice()}`);
    if (!this.wanted.has(scope.prefix + name)) this.wanted.set(scope.prefix + name, { field, scope, step });
    return scope.prefix + name;
  }

  private referenced(reference: Field, step?: string): string {
    readFields(reference, accepted("name template clusterScope"));
    const [title, name] = [titleOf(reference), reference.required("template")];
    const prefix = `${title.replace(/^WorkflowTemplate /, "").replace(/^\w+ /, "cluster/")}/`;
    if (!this.scopes.has(title)) {
      const spec = this.library(reference);
      if (!spec) reportMissingTemplate(reference, this.context);
      this.scopes.set(title, spec && { prefix, templates: byName(spec.given("templates")) });
    }
    const scope = this.scopes.get(title);
    this.isPartial ||= !scope;
    return scope ? this.want(scope, name, step) : prefix + fixedName(name);
  }

  private inline(field: Field, scope: TemplateScope, name: string): Pick<Call, "template" | "arguments"> {
    const read = readTemplate(field, this.calleesIn(scope, name), this.workflowDefaults as WorkflowDefaults);
    const { template, arguments: given } = field.withLocation(() => capture(read));
    this.templates.set(name, template);
    return { template: name, arguments: given };
  }
}

/** Without a server, a stored template is taken on trust. */
export function reportMissingTemplate(reference: Field, context: ReadContext): void {
  const title = titleOf(reference);
  if (context.checkOnly && !context.templates)
    reference.warn(`the ${title} is not in this file, so its steps are not checked`);
  else cannotRun(reference, context, `there is no ${title}; \`berth apply -f\` the file that has it`);
}
