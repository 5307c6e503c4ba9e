import { isRecord } from "../log/json.ts";
import type { JsonSchema } from "./schema.ts";

// Tested against a name in lower case with its separators removed.
const CREDENTIAL = new RegExp(
  [
    "passw(or)?d|passphrase|passcode|secret(?!ar)|credential|authori[sz]ation|connectionstring",
    "(api|access|private|signing|encryption|master|session|auth|ssh)key",
    "(access|refresh|auth|api|bearer|session)token|tokenvalue|authheader|seedphrase|pincode",
    "(token|jwt|bearer|pwd|cookies?)(v?\\d+)?$|^(tokens|auth)$",
  ].join("|"),
);
// Too short to look for inside other words.
const CREDENTIAL_WORD = /(^|_)(pass|pin|t?otp|cv[vc]2?|mnemonic|jwt|pwd)(_|$)/;
const MAX_REMEMBERED = 1000;

/** Knows which fields are masked: the usual names for credentials, and those given. */
export class Secrets {
  readonly #named: Set<string>;
  readonly #answers = new Map<string, boolean>();

  constructor(names: readonly string[]) {
    this.#named = new Set(names.map(bare));
  }

  has(field: string): boolean {
    let answer = this.#answers.get(field);
    if (answer === undefined) {
      const name = bare(field);
      const words = field.replace(/(?<=[a-z])(?=[A-Z])|[^A-Za-z0-9]+/g, "_").toLowerCase();
      answer = this.#named.has(name) || CREDENTIAL.test(name) || CREDENTIAL_WORD.test(words);
      if (this.#answers.size < MAX_REMEMBERED) this.#answers.set(field, answer);
    }
    return answer;
  }
}

function bare(field: string): string {
  return field.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
}

/** The fields that a schema marks with `secret: true`, `writeOnly: true` or `format: "password"`. */
export function markedFields(root: JsonSchema): string[] {
  const names: string[] = [];
  const visit = (node: unknown): void => {
    if (typeof node !== "object" || node === null) return;
    if (isRecord(node) && isRecord(node.properties)) {
      for (const [name, field] of Object.entries(node.properties)) {
        if (isMarked(field, root, new Set())) names.push(name);
      }
    }
    Object.values(node).forEach(visit);
  };
  visit(root);
  return names;
}

function isMarked(node: unknown, root: JsonSchema, seen: Set<unknown>): boolean {
  if (!isRecord(node) || seen.has(node)) return false;
  if (node.secret === true || node.writeOnly === true || node.format === "password") return true;
  seen.add(node);
  const { anyOf, oneOf, allOf, items, prefixItems, additionalProperties, $ref } = node;
  return [anyOf, oneOf, allOf, items, prefixItems, additionalProperties, resolveRef($ref, root)]
    .flat()
    .some((part) => isMarked(part, root, seen));
}

/** Follows a `$ref` that points into the same schema. */
export function resolveRef(ref: unknown, root: JsonSchema): unknown {
  if (typeof ref !== "string" || !/^#(\/|$)/.test(ref)) return undefined;
  return ref
    .split("/")
    .slice(1)
    .map((step) => decodeURIComponent(step).replaceAll("~1", "/").replaceAll("~0", "~"))
    .reduce<unknown>((node, key) => (node as JsonSchema | undefined)?.[key], root);
}
