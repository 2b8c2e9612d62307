import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { InputError } from "../../src/model/base/refusal.ts";
import { FUNCTIONS, METHODS, OVER_ITEMS } from "../../src/model/expressions/functions.ts";
import { SPRIG } from "../../src/model/expressions/sprig.ts";
import { escapeTags } from "../../src/model/expressions/tags.ts";
import {
  formatInteger,
  hasTags,
  holds,
  Lazy,
  parseGoDuration,
  render,
  renderIfPresent,
} from "../../src/model/expressions/text.ts";

const SHIPS = JSON.stringify({
  ships: [
    { name: "Ark", tons: 9 },
    { name: "Bee", tons: 30 },
    { name: "Cog", tons: 12 },
  ],
});
const values: Record<string, unknown> = {
  now: new Date("2031-03-04T17:06:07.089Z"),
  inputs: { parameters: { n: "7", "two-words": "a b", sly: "{{inputs.parameters.n}}", ships: SHIPS } },
  item: { os: "linux", bits: [32, 64] },
  workflow: { labels: { "a.io/team": "red" }, creationTimestamp: new Date("2031-03-04T17:00:00Z") },
  steps: new Lazy((name) =>
    name === "sum"
      ? new Lazy(
          (key) => (key === "x" ? "1" : undefined),
          () => "whole",
        )
      : undefined,
  ),
};
const scope = new Lazy((key) => (Object.hasOwn(values, key) ? values[key] : undefined));
const evaluated = (expression: string) => render(`{{=${expression}}}`, scope);

describe("references", () => {
  it.each([
    ["{{inputs.parameters.n}}/{{ inputs.parameters.two-words }}", "7/a b"],
    ["{{inputs.parameters.sly}}", "{{inputs.parameters.n}}"],
    ["{{item}} {{item.bits}}", '{"bits":[32,64],"os":"linux"} [32,64]'],
    ["{{workflow.labels.a.io/team}} {{workflow.labels.json}}", 'red {"a.io/team":"red"}'],
    ["{{workflow.creationTimestamp}} {{workflow.creationTimestamp.Y}}", "2031-03-04T17:00:00Z 2031"],
    ["{{steps.sum}} {{steps.sum.x}}", "whole 1"],
    ["{{.State.Pid}} {{items}} {{ item | upper }} {{", "{{.State.Pid}} {{items}} {{ item | upper }} {{"],
    ['{{="{{"}}item}} {{={a: {b: "}}"}}.a.b}}}', "{{item}} }}}"],
  ])("renders %s", (text, wanted) => expect(render(text, scope)).toBe(wanted));

  it("names what is absent, unless that is all of the text and may be", () => {
    expect(() => render("a {{steps.gone.x}}", scope)).toThrow("{{steps.gone.x}}: it has no value");
    expect(() => renderIfPresent("a {{steps.gone.x}}", scope)).toThrow(InputError);
    expect(renderIfPresent("{{steps.gone.x}}", scope)).toBeUndefined();
    expect(renderIfPresent("{{=steps.gone.x}}", scope)).toBeUndefined();
    expect(renderIfPresent("", scope)).toBe("");
  });

  it("reaches nothing of JavaScript's", () => {
    for (const key of ["constructor", "__proto__", "toString", "length"]) {
      expect(renderIfPresent(`{{item.${key}}}`, scope)).toBeUndefined();
      expect(renderIfPresent(`{{=item['${key}']}}`, scope)).toBeUndefined();
      expect(() => evaluated(`${key}(1)`)).toThrow(`there is no function ${key}`);
    }
    expect(evaluated("fromPairs([['__proto__', {a: 1}]]).a ?? 'none'")).toBe("none");
  });

  it("gives back any text that was escaped", () => {
    const pieces = fc.array(fc.constantFrom("{", "}", "{{", "}}", "=", "item", '"', " "));
    fc.assert(fc.property(pieces, (parts) => render(escapeTags(parts.join("")), scope) === parts.join("")));
  });

  it("tells tags from other braces", () => {
    expect(["{{item}}", "{{=1}}", "{{other}}", "{}"].map(hasTags)).toEqual([true, true, false, false]);
  });
});

describe("expressions", () => {
  it.each([
    ["1 + 2 * 3 ** 2 - -1", "20"],
    ["7 / 2", "3.5"],
    ["asInt(inputs.parameters.n) % 4 in [1, 3] and not false", "true"],
    ["2 not in 1..3 || 'abc' matches '^a.c$' ? 'yes' : 'no'", "yes"],
    ["let x = 2; if x > 1 { x * x } else { 0 }", "4"],
    ["steps.gone?.outputs.result ?? 'fallback'", "fallback"],
    ["inputs.parameters['two-words'] | split(' ') | map(upper(#)) | join('-')", "A-B"],
    ["map(filter(1..5, {# % 2 == 1}), {# * #index})", "[0,3,10]"],
    ["reduce([1, 2, 3], #acc * 10 + #) + sum([1, 2]) + max([4, 9], 2)", "135"],
    ["sortBy(fromJSON(inputs.parameters.ships).ships, .tons, 'desc')[0].name", "Bee"],
    ["'harbour'[1:-3] + string(item.bits[-1]) + trim('__a_', '_')", "arb64a"],
    ["toJson({b: nil, 'a': [true]})", '{"a":[true],"b":null}'],
    ["jsonpath(inputs.parameters.ships, '$.ships[-1].name')", "Cog"],
    ["jsonpath(inputs.parameters.ships, '$.ships[?(@.tons>9 && @.tons<20)].name')", '["Cog"]'],
    ["jsonpath(inputs.parameters.ships, '$..tons')", "[9,30,12]"],
    [`jsonpath(inputs.parameters.ships, '$["ships"][0:3:2].name')`, '["Ark","Cog"]'],
    ["sprig.add('1', 2.9, 'x') + sprig.div(7, 2)", "6"],
    ["sprig.b64dec(sprig.b64enc('é')) + sprig.default('d', '') + sprig.trunc(-2, 'abc')", "édbc"],
    ["sprig.regexReplaceAll('(a+)(?P<x>b)', 'aab ab', '$x$1')", "baa ba"],
    ["sprig.regexSplit(',', 'a,b,c', 2)", '["a","b,c"]'],
    ["sprig.regexFindAll('[0-9]+', 'a1b22c3', -1)", '["1","22","3"]'],
    ["sprig.date('Mon 2 Jan 06, 3:04pm', sprig.dateModify('-24h', now()))", "Mon 3 Mar 31, 5:06pm"],
    ["now().Format('20060102T15:04:05.000Z07:00')", "20310304T17:06:07.089Z"],
    ["(now() - workflow.creationTimestamp).Seconds()", "367.089"],
    ["now() - workflow.creationTimestamp > duration('6m') ? duration('90s') : nil", "1m30s"],
  ])("%s is %s", (expression, wanted) => expect(evaluated(expression)).toBe(wanted));

  it.each([
    ["1 +", "it ends too soon"],
    ["1 2", "it has a stray 2"],
    ["steps.flip-coin.status", "there is no coin"],
    ["inputs.parameters.n + 1", 'cannot add the string "7" and 1'],
    ["asInt('1.5')", "expected a whole number"],
    ["false && frob(1)", "there is no function frob"],
    ["upper()", "upper needs more arguments"],
    ["sprig.randAlpha(3)", "sprig.randAlpha is not supported"],
    ["sprig.env('HOME')", "sprig.env is not supported"],
    ["1 % 0", "divides by zero"],
    ["'a' matches '('", "missing closing )"],
    ["jsonpath('{}', '$.a')", "the JSON has nothing at $.a"],
    ["len(1..1000000000)", "too much work"],
    ["map(1..2000, map(1..2000, 1))", "too much work"],
    ["repeat('ab', 9999999)", "more than 4194304 characters"],
    ["replace(repeat('a', 9999), 'a', repeat('b', 9999))", "more than 4194304 characters"],
    ["toJson(reduce(1..60, [#acc, #acc], 0))", "too much work"],
    ["toJson(reduce(1..9999, [#acc], 0))", "nested too deeply"],
    [`${"(".repeat(9999)}1`, "nested too deeply"],
    [`${"1+".repeat(9999)}1`, "nested too deeply"],
    ["repeat('a', 400000) contains repeat('a', 10000) + 'b' + repeat('a', 10000)", "too much work"],
    ["split(repeat('a', 400000), repeat('a', 10000) + 'b')", "too much work"],
    ["'x' matches repeat('x{1000}', 140)", "too much work"],
    ["'x' matches '(?i)' + repeat('[B-\\\\x{1e942}]', 70)", "too much work"],
    ["any(1..5000, 'x' matches 'y' + string(#))", "too much work"],
    ["repeat('a', 1000000) matches '(a|b){900}c'", "too much work"],
  ])("refuses case %#", (expression, problem) => {
    expect(() => evaluated(expression)).toThrow(InputError);
    expect(() => evaluated(expression)).toThrow(problem);
  });

  it("pays once for a pattern that it uses on many items", () => {
    expect(evaluated("count(1..3000, string(#) matches '^[0-9]{4}$')")).toBe("2001");
  });

  it("matches without backtracking", () => {
    expect(evaluated("repeat('a', 5000) + '!' matches '^(a+)+$'")).toBe("false");
  });

  it("throws only InputError, whatever a function is given", () => {
    const names = [...FUNCTIONS.keys(), ...OVER_ITEMS.keys(), ...[...SPRIG.keys()].map((name) => `sprig.${name}`)];
    const heads = [...names, "jsonpath", ...[...METHODS.keys()].map((name) => `now().${name}`)];
    const operands =
      "nil 0 -1 2.5 1e300 9007199254740991 '' 'a' '$[' '(' [] [[1],'a'] {} steps now() duration('1h') true #";
    const call = fc.tuple(
      fc.constantFrom(...heads),
      fc.array(fc.constantFrom(...operands.split(" ")), { maxLength: 4 }),
    );
    const soup = fc.array(fc.constantFrom(...`${operands} ( ) [ ] : ? . .. + - * ** in | , let = ;`.split(" ")));
    const sources = fc.oneof(
      call.map(([name, given]) => `${name}(${given})`),
      soup.map((parts) => parts.join(" ")),
    );
    const property = fc.property(sources, (source) => {
      try {
        evaluated(source);
      } catch (error) {
        expect(error).toBeInstanceOf(InputError);
      }
    });
    fc.assert(property, { numRuns: 10_000 });
  });
});

describe("conditions", () => {
  it.each([
    ["{{item.os}} == linux", true],
    ["{{inputs.parameters.n}} < 10", true],
    ["'{{inputs.parameters.n}}' < '10'", false],
    ["'{{inputs.parameters.two-words}}' != \"a b\"", false],
    ["(heads == tails || 2 * 3 == 6) && !(a =~ b)", true],
    ["heads !~ 'hea.s'", false],
    ["b in (a, b)", true],
    ["{{=len(item.bits) > 2}}", false],
    ["", true],
  ])("%s is %s", (text, wanted) => expect(holds(text, scope)).toBe(wanted));

  it.each(["heads", "1 + 1", " == a", "{{inputs.parameters.two-words}} == a", "upper(a) == A"])(
    "refuses %s",
    (text) => {
      expect(() => holds(text, scope)).toThrow(InputError);
    },
  );
});

it("reads Go's durations", () => {
  expect(["90", "1h30m", "1.5s", "250ms", "-2m", "0", "1500us"].map(parseGoDuration)).toEqual([
    90_000, 5_400_000, 1500, 250, -120_000, 0, 2,
  ]);
  for (const text of ["1.5", "1d", "", "s", "1h 2m", "9999999999h"])
    expect(() => parseGoDuration(text)).toThrow(InputError);
});

it("formats a whole number as Go does", () => {
  const formats = ["%d", "u%02X", "%-4d|", "%+05d", "%b%%"];
  expect(formats.map((format) => formatInteger(format, 11))).toEqual(["11", "u0B", "11  |", "+0011", "1011%"]);
  for (const format of ["none", "%d%d", "%s"]) expect(() => formatInteger(format, 1)).toThrow(InputError);
});
