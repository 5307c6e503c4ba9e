// What a candidate policy would have said of recorded calls. It holds one page of the log at a time.
import { isDeepStrictEqual } from "node:util";
import type { Call } from "../gate/call.ts";
import { callOf } from "../gate/details.ts";
import { compileSchema, type JsonSchema, type ToolSchema } from "../gate/schema.ts";
import { pages, policyKey, type StoredEntry, type StoreReader } from "../gate/store.ts";
import { ruleName } from "../gate/tool-name.ts";
import type { Verdict } from "../gate/verdict.ts";
import { digest, isRecord } from "../log/json.ts";
import type { DecisionReceipt, Details, Effect, VerdictRecord } from "../log/receipt.ts";
import { CompiledPolicy } from "./compile.ts";
import type { LimitDocument, ValidDocument } from "./document.ts";
import { type Counted, Groups } from "./groups.ts";
import { type Gap, Hindsight, maskedIn } from "./hindsight.ts";
import { spellOut } from "./names.ts";

const MAX_VERSIONS = 16;

export type Unknown = Gap | "erased" | "damaged" | "unjudged" | "several" | "schema" | "limit";

export interface Change {
  from: Effect;
  to: Effect;
  /** The candidate's rules behind the new effect, and the recorded policy's behind the old. */
  rules: string[];
  was: string[];
}

export interface Replay {
  decisions: number;
  unchanged: number;
  changed: Counted<Change>[];
  /** `rules` are those whose answer is unknown. */
  unknown: Counted<{ why: Unknown; rules: string[] }>[];
}

type Finding = Change | { why: Unknown; rules?: string[] } | undefined;

/** `policy` is altered, and fit for nothing else afterwards. `against` picks one recorded policy. */
export async function replay(
  store: StoreReader,
  policy: CompiledPolicy,
  against?: string,
): Promise<Replay> {
  const replayer = new Replayer(store, policy, new Hindsight(policy), against);
  const changed = new Groups<Change>();
  const unknown = new Groups<{ why: Unknown; rules: string[] }>();
  let [decisions, unchanged] = [0, 0];
  for await (const page of pages(store)) {
    for (const entry of page) {
      const receipt = decisionIn(entry);
      if (receipt === "other") continue;
      decisions++;
      const found: Finding = receipt ? await replayer.compare(receipt, entry) : { why: "damaged" };
      if (!found) unchanged++;
      else if ("why" in found) unknown.add({ rules: [], ...found }, entry.index);
      else changed.add(found, entry.index);
    }
  }
  return { decisions, unchanged, changed: changed.list(), unknown: unknown.list() };
}

/** Undefined for a row that is no receipt at all. */
export function decisionIn({ receipt }: StoredEntry): DecisionReceipt | "other" | undefined {
  try {
    const parsed = JSON.parse(receipt);
    if (parsed.kind !== "decision") return "other";
    return parsed.verdicts.every(isRecord) && Date.parse(parsed.time) > 0 ? parsed : undefined;
  } catch {
    return undefined;
  }
}

/** What differs between the candidate and one recorded policy, beyond its rules. */
interface Difference {
  /** The candidate's limits that are written as they were. */
  sameLimits: Set<string>;
  /** By tool, the candidate's schema where it is not the one that the call passed. */
  schemas: Map<string, ToolSchema>;
  /** The tools whose recorded arguments may hold a default that the candidate would not fill in. */
  defaulted: Set<string>;
}

class Replayer {
  readonly #differences = new Map<string, Difference>();

  constructor(
    private readonly store: StoreReader,
    private readonly policy: CompiledPolicy,
    private readonly hindsight: Hindsight,
    private readonly against?: string,
  ) {}

  async compare(receipt: DecisionReceipt, { details: text }: StoredEntry): Promise<Finding> {
    const [recorded, second] = receipt.verdicts.filter(
      ({ policy, shadow }) => policy && !shadow && (!this.against || policy === this.against),
    );
    if (!recorded?.policy) return { why: "unjudged" };
    if (second) return { why: "several" };
    if (text === null) return { why: "erased" };
    if (digest(text) !== receipt.details) return { why: "damaged" };

    const details: Details = JSON.parse(text);
    const call = callOf(receipt, details);
    const masked = maskedIn(details, text);
    const { sameLimits, schemas, defaulted } =
      this.#differences.get(recorded.policy) ?? (await this.#differenceFrom(recorded.policy));
    const tool = ruleName(call.tool);
    if (defaulted.has(tool)) return { why: "schema" };
    const schema = schemas.get(tool);
    if (schema && (masked.some(([root]) => root === "args") || !passes(schema, call))) {
      return { why: "schema" };
    }

    const verdict = await this.hindsight.judge(call, masked, Date.parse(receipt.time));
    if ("why" in verdict) return verdict;
    if (verdict.effect !== recorded.effect) {
      const [rules, was] = [verdict.rules ?? [], recorded.rules ?? []];
      return { from: recorded.effect, to: verdict.effect, rules, was };
    }
    const rules = otherLimits(recorded, verdict, sameLimits);
    return rules.length > 0 ? { why: "limit", rules } : undefined;
  }

  async #differenceFrom(version: string): Promise<Difference> {
    const [text] = await this.store.get([policyKey(version)]);
    const { document } = this.policy;
    const { limits = [], tools = {} } = document;
    const old = text && digest(text) === version ? documentIn(text) : undefined;
    const isSame = (limit: LimitDocument): boolean => {
      const was = old?.limits?.find(({ id }) => id === limit.id);
      return !!old && !!was && isDeepStrictEqual(gistOf(was, old), gistOf(limit, document));
    };
    const schemas = Object.entries<JsonSchema>(tools)
      .filter(([tool, schema]) => !isDeepStrictEqual(schema, old?.tools?.[tool]))
      .map(([tool, schema]) => [ruleName(tool), compileSchema(schema)] as const);
    const defaulted = Object.entries(old?.tools ?? {})
      .filter(([tool, schema]) => !isDeepStrictEqual(schema, tools[tool]))
      .filter(([, schema]) => JSON.stringify(schema).includes('"default":'));
    const difference = {
      defaulted: new Set(defaulted.map(([tool]) => ruleName(tool))),
      sameLimits: new Set(limits.filter(isSame).map(({ id }) => id)),
      schemas: new Map(schemas),
    };
    if (this.#differences.size >= MAX_VERSIONS) this.#differences.clear();
    this.#differences.set(version, difference);
    return difference;
  }
}

/** A guard of the host's own may keep a text that is no policy of ours. */
function documentIn(text: string): ValidDocument | undefined {
  try {
    return new CompiledPolicy(JSON.parse(text)).document;
  } catch {
    return undefined;
  }
}

/** With constants written out, as a new value for one makes it another limit. */
function gistOf({ when, sum, max, per, window }: LimitDocument, names: ValidDocument): unknown {
  const spelt = (part: unknown): unknown =>
    typeof part === "string" ? spellOut(part, names, true) : part;
  return [window, [when, sum, max, per].flat().map(spelt)];
}

function passes(schema: ToolSchema, { args }: Call): boolean {
  try {
    return isDeepStrictEqual(schema.parse(args), args);
  } catch {
    return false;
  }
}

/** The limits that one policy charges and the other does not, or charges on other terms. */
function otherLimits(
  { limits = [] }: VerdictRecord,
  verdict: Verdict,
  same: Set<string>,
): string[] {
  const charged = verdict.effect === "deny" ? [] : (verdict.charges ?? []).map(({ id }) => id);
  return [...new Set([...limits, ...charged])].filter(
    (id) => !(same.has(id) && limits.includes(id) && charged.includes(id)),
  );
}
