/** What a file's meaning can depend on, apart from its bytes. */
export interface ReadContext {
  /** As messages show it. */
  fileName: string;
  /** The submitter's environment, for variables that a file names without a value. */
  env: Readonly<Record<string, string | undefined>>;
  nowMs: number;
  /** Of times that have no offset. */
  timeZone: string;
  /** Run commands on the node itself, whatever image they name. */
  noContainers?: boolean;
}
