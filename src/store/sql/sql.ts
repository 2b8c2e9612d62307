export type Value = string | number | null;
export type Row = Value[];

/** Renders as a test for membership, which each dialect spells its own way: `WHERE id ${among(ids)}`. */
export class Among {
  constructor(readonly values: readonly (string | number)[]) {}
}

/** SQL in the part of the language that both databases speak. Its values are bound, never spliced in. */
export class Sql {
  constructor(
    readonly pieces: readonly string[],
    readonly values: readonly (Value | Among | Sql)[],
  ) {}
}

export function sql(pieces: TemplateStringsArray, ...values: (Value | Among | Sql)[]): Sql {
  return new Sql(pieces, values);
}

/** For names and definitions that are constants of this package. */
export function verbatim(text: string): Sql {
  return new Sql([text], []);
}

export function among(values: readonly (string | number)[]): Among {
  return new Among(values);
}

/** Parts that are `false` are left out. */
export function joined(separator: string, parts: readonly (Sql | false)[]): Sql {
  const present = parts.filter((part) => part !== false);
  return new Sql(["", ...present.map((_, n) => (n < present.length - 1 ? separator : ""))], present);
}

export function allOf(...conditions: (Sql | false)[]): Sql {
  return conditions.some(Boolean) ? joined(" AND ", conditions) : verbatim("TRUE");
}

/** `bind` takes a value and gives the text that stands for it. */
export function render(statement: Sql, bind: (value: Value | Among) => string): string {
  let text = statement.pieces[0] as string;
  statement.values.forEach((value, n) => {
    text += (value instanceof Sql ? render(value, bind) : bind(value)) + statement.pieces[n + 1];
  });
  return text;
}
