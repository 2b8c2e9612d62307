import type { Call, FileSource, Template } from "../../model/workflow/spec.ts";
import type { Field } from "../syntax/field.ts";
import { accepted, each, ignored, readFields, type Table, unsupported } from "../syntax/table.ts";
import type { Parameter } from "../workflow/finish.ts";
import { namedRecord, texts } from "./fields.ts";
import { readExpression } from "./text.ts";

/** Parameters and artifacts. */

type Output = NonNullable<Template["outputs"]>[string];
type Artifact = { path: string; source: FileSource; optional: boolean; global: string };

const SOURCE_FIELDS: Table<Output> = {
  path: (field) => ({ path: field.text() }),
  parameter: (field) => ({ value: field.text() }),
  expression: (field) => ({ value: readExpression(field) }),
  default: (field) => ({ default: field.text() }),
  ...accepted("supplied"),
  configMapKeyRef: unsupported("there are no ConfigMaps; give a value, or --param"),
  ...each("jsonPath jqFilter event", unsupported("it reads a Kubernetes object or an event")),
};

/** Argo takes a mapping or a list for its JSON. */
const valueText = (field: Field): string => (field.kind === "scalar" ? field.text() : JSON.stringify(field.json()));

export function readParameter(whole: Field): Parameter {
  const { value, fallback, choices } = readFields<{ value: string; fallback: string; choices: string[] }>(whole, {
    ...accepted("name description globalName"),
    value: (field) => ({ value: valueText(field) }),
    default: (field) => ({ fallback: valueText(field) }),
    enum: (field) => ({ choices: texts(field) }),
    valueFrom: (field) => {
      if (whole.given("value")) return {};
      const source = readFields(field, SOURCE_FIELDS);
      return source.path === undefined
        ? { value: source.value ?? source.default }
        : field.fail("only an output has a path");
    },
  });
  return { at: whole, value: value ?? fallback, choices };
}

function readOutput(whole: Field): Output {
  return readFields<Output>(whole, {
    ...accepted("name description enum default"),
    value: (field) => ({ value: valueText(field) }),
    valueFrom: (field) => readFields(field, SOURCE_FIELDS),
    globalName: (field) => ({ global: field.text() }),
  });
}

const ARTIFACT_FIELDS: Table<Artifact> = {
  ...accepted("name"),
  path: (field) => ({ path: field.text() }),
  from: (field) => ({ source: { from: field.text().trim() } }),
  fromExpression: (field) => ({ source: { from: readExpression(field) } }),
  raw: (field) => ({ source: { text: field.required("data").text() } }),
  optional: (field) => ({ optional: field.boolean() }),
  globalName: (field) => ({ global: field.text() }),
  ...each(
    "archive archiveLogs artifactGC deleted",
    ignored("files are kept in Berth's own store, as long as their job"),
  ),
  ...each(
    "s3 gcs oss azure hdfs artifactory git http plugin",
    unsupported("artifacts outside Berth's store; move the files in a step's command"),
  ),
  subPath: unsupported("part of an artifact; make that part an output of its own"),
  ...each("mode recurseMode", unsupported("a file keeps the mode that it was made with; use chmod in the command")),
};

const readArtifact = (field: Field): Partial<Artifact> => readFields(field, ARTIFACT_FIELDS);

export function readFiles(list: Field): Call["files"] {
  return namedRecord(list, (field) => readArtifact(field).source ?? field.fail("an argument needs from or raw"));
}

export const ARGUMENT_FIELDS: Table<Pick<Call, "arguments" | "files">> = {
  parameters: (list) => ({
    arguments: namedRecord(list, (field) => readParameter(field).value ?? field.fail("an argument needs a value")),
  }),
  artifacts: (list) => ({ files: readFiles(list) }),
};

/** An input's `enum` only fills a menu in Argo, so it is not enforced here either. */
export const INPUT_FIELDS: Table<Template> = {
  parameters: (list) => ({ inputs: namedRecord(list, (field) => ({ default: readParameter(field).value })) }),
  artifacts: (list) => ({
    inputFiles: namedRecord(list, (field) => {
      const { path, source, optional } = readArtifact(field);
      return { path, default: source, optional };
    }),
  }),
};

export const OUTPUT_FIELDS: Table<Template> = {
  parameters: (list) => ({ outputs: namedRecord(list, readOutput) }),
  artifacts: (list) => ({
    outputFiles: namedRecord(list, (field) => {
      const { source, ...rest } = readArtifact(field);
      if (source && "text" in source) return field.fail("not supported: raw, in an output");
      return { ...rest, from: source?.from };
    }),
  }),
};
