// Says which values had no trusted origin. Errors get their places, and only approvers their text.
import { detailsOf } from "../../gate/details.ts";
import type { Secrets } from "../../gate/secrets.ts";
import { formatPath, isPlain } from "../../gate/snapshot.ts";
import type { Scope } from "../cel/expression.ts";
import { EACH, type FieldPath } from "../cel/reads.ts";
import type { Doubt } from "./recall.ts";

const MAX_NAMED = 20;
const MAX_QUOTED_LENGTH = 200;

/** With `secrets`, a value that is no field of its own is quoted, unless it came from a masked one. */
export function describeDoubts(doubts: Doubt[], scope: Scope, secrets?: Secrets): string {
  if (doubts.length === 0) return "";
  const { args, facts } = scope;
  let shown: string | undefined;
  const isShown = (text: string): boolean => {
    shown ??= JSON.stringify(detailsOf({ args, facts }, {}, secrets));
    return shown.includes(JSON.stringify(text).slice(1, -1));
  };
  const names = new Set<string>();
  const distinct = new Map(doubts.map((each) => [`${each.site.source} ${each.value}`, each]));
  for (const { site, value } of [...distinct.values()].slice(0, MAX_NAMED)) {
    const steps = site.path && stepsTo(value, scope, site.path);
    const text = String(value);
    if (steps) names.add(formatPath(String(steps[0]), steps.slice(1)));
    else if (secrets && isShown(text)) names.add(`${quote(text)} from ${site.source}`);
    else names.add(`a value from ${site.source}`);
  }
  const more = distinct.size > MAX_NAMED ? ` and ${distinct.size - MAX_NAMED} more` : "";
  return `. No trusted origin: ${[...names].join(", ")}${more}`;
}

/** An object's keys are the call's data too, so only those that the policy spells out are named. */
function stepsTo(
  wanted: unknown,
  value: unknown,
  path: FieldPath,
): (string | number)[] | undefined {
  const [step = EACH, ...rest] = path;
  if (path.length === 0 && !Array.isArray(value))
    return (value ?? null) === wanted ? [] : undefined;
  let children: Iterable<[string | number, unknown]> = [];
  if (step === EACH) children = Array.isArray(value) ? value.entries() : [];
  else if (isPlain(value) || Array.isArray(value)) children = [[step, Reflect.get(value, step)]];
  for (const [key, child] of children) {
    const steps = stepsTo(wanted, child, rest);
    if (steps) return [key, ...steps];
  }
  return undefined;
}

/** Escapes show an approver a look-alike or an invisible character for what it is. */
function quote(text: string): string {
  const cut = text.length > MAX_QUOTED_LENGTH ? `${text.slice(0, MAX_QUOTED_LENGTH)}...` : text;
  return JSON.stringify(cut).replace(
    /[^ -~]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}
