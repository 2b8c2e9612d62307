import { definitionWith, type JobRecord, type JobTerms, termsOf } from "../model/records/job.ts";

/** The job as it stood under these terms. */
export function withTerms(record: JobRecord, terms: JobTerms): JobRecord {
  const { name, priority, queue } = terms;
  return { ...record, name, priority, queue, definition: definitionWith(record, terms) };
}

/** Names a term in which a job differs from what its history has made of it, if there is one. */
export function differingTerm(claimed: JobRecord, told: JobRecord): string | undefined {
  if (claimed === told) return undefined;
  const [ours, theirs] = [termsOf(told), termsOf(claimed)];
  const name = (Object.keys(ours) as (keyof JobTerms)[]).find((each) => ours[each] !== theirs[each]);
  return name && `${name} ${theirs[name]}, where its history gives ${ours[name]}`;
}
