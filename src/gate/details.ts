import type { DecisionReceipt, Details } from "../log/receipt.ts";
import type { AskedTerms } from "./approvals/terms.ts";
import type { Call, Principal } from "./call.ts";
import type { Secrets } from "./secrets.ts";
import { setField } from "./snapshot.ts";

export const MASK = "[masked]";
const MIN_SCRUBBED_LENGTH = 4;
const MAX_SCRUBBED = 200;
const MAX_NAME_LENGTH = 200;
const ONE_WORD = /^([A-Z]+|[A-Z]?[a-z]+)\d?$/;

/** The free text that guards add to a call. */
interface Remarks {
  reason?: string;
  terms?: readonly AskedTerms[];
  shadow?: string;
}

/** A call's data as plain JSON. Without `secrets`, nothing is masked. */
export function detailsOf(
  call: Partial<Call>,
  { reason, terms, shadow }: Remarks = {},
  secrets?: Secrets,
): Omit<Details, "salt"> {
  const encoder = new Encoder(secrets);
  const args = encoder.field("args", call.args);
  const facts = encoder.field("facts", call.facts);
  const principal = encoder.field("principal", call.principal);
  return {
    args,
    facts,
    principal,
    request: encoder.scrub(call.request),
    reason: encoder.scrub(reason),
    terms: terms?.map((each) => ({ ...each, reason: encoder.scrub(each.reason) })),
    shadow: encoder.scrub(shadow),
    types: encoder.types,
  };
}

/** The call behind a receipt, with its dates and bigints back, and without what was masked. */
export function callOf(receipt: DecisionReceipt, details: Details): Call {
  const decode = (value: unknown, pointer: string): unknown => {
    const type = details.types?.[pointer];
    if (type === "date") return new Date(String(value));
    if (type === "bigint") return BigInt(String(value));
    if (type === "undefined" || value === MASK) return undefined;
    if (typeof value !== "object" || value === null) return value;
    const parts = Object.entries(value).map(
      ([key, part]) => [key, decode(part, pointer + stepTo(key))] as const,
    );
    return Array.isArray(value)
      ? parts.map(([, part]) => part)
      : Object.fromEntries(parts.filter(([, part]) => part !== undefined));
  };
  const { tool, tenant, agent, session, provider, capability } = receipt;
  return {
    ...{ tool, tenant, agent, session, provider, capability, request: details.request },
    args: decode(details.args, "/args"),
    facts: decode(details.facts, "/facts"),
    principal: decode(details.principal, "/principal") as Principal | undefined,
  };
}

/** One step of a JSON Pointer. */
export function stepTo(key: string | number): string {
  return `/${String(key).replaceAll("~", "~0").replaceAll("/", "~1")}`;
}

class Encoder {
  types: Details["types"];
  readonly #path: (string | number)[] = [];
  readonly #masked: string[] = [];

  constructor(private readonly secrets?: Secrets) {}

  field(key: string | number, value: unknown): unknown {
    if (value === undefined && typeof key === "string") return undefined;
    this.#path.push(key);
    const encoded = this.#encode(value);
    this.#path.pop();
    return encoded;
  }

  /** Free text may repeat a masked value, as when a guard quotes it in its reason. */
  scrub(text: string | undefined): string | undefined {
    if (text === undefined) return undefined;
    return this.#masked.reduce(
      (rest, secret) => rest.replaceAll(secret, MASK),
      text.toWellFormed(),
    );
  }

  #encode(value: unknown): unknown {
    if (value === undefined) return this.#typed("undefined", null);
    if (typeof value === "bigint") return this.#typed("bigint", value.toString());
    if (typeof value !== "object" || value === null) return value;
    if (value instanceof Date) return this.#typed("date", value.toISOString());
    if (Array.isArray(value)) {
      const isPair = value.length === 2 && typeof this.#path.at(-1) === "number";
      if (isPair && this.#isLabelled(value[0], value[1])) return [value[0], this.#mask(value[1])];
      return value.map((item, i) => this.field(i, item));
    }

    const source = value as Record<string, unknown>;
    const fields = {};
    for (const key of Object.keys(source)) {
      const item = source[key];
      if (item === undefined) continue;
      const label =
        key === "value" || key === "Value"
          ? (source.name ?? source.Name ?? source.key ?? source.Key)
          : key;
      const isSecret = this.#isSecret(key) || (label !== key && this.#isLabelled(label, item));
      setField(fields, key, isSecret ? this.#mask(item) : this.field(key, item));
    }
    return fields;
  }

  /**
   * As in a list of headers: [name, value] or { name, value }. A model writes the label, and must
   * not hide an amount from an approver by paying "Acme token", so a number needs one like "PIN".
   */
  #isLabelled(label: unknown, value: unknown): boolean {
    const isNumber = typeof value === "number" || typeof value === "bigint";
    return this.#isSecret(label) && (!isNumber || ONE_WORD.test(String(label)));
  }

  #isSecret(name: unknown): boolean {
    return typeof name === "string" && name.length <= MAX_NAME_LENGTH && !!this.secrets?.has(name);
  }

  #mask(value: unknown): string {
    if (this.#masked.length >= MAX_SCRUBBED) return MASK;
    if (typeof value === "object") for (const part of Object.values(value ?? {})) this.#mask(part);
    else if (typeof value !== "boolean" && String(value).length >= MIN_SCRUBBED_LENGTH) {
      this.#masked.push(String(value), JSON.stringify(String(value)).slice(1, -1));
    }
    return MASK;
  }

  #typed(type: "date" | "bigint" | "undefined", json: string | null): string | null {
    this.types ??= {};
    this.types[this.#path.map(stepTo).join("")] = type;
    return json;
  }
}
