import { createHash } from "node:crypto";
import { checkedId } from "../../asap/capabilities.ts";
import { looseName, ruleName } from "../../gate/tool-name.ts";

const LONGEST_NAME = 64;

export interface Named {
  readonly id: string;
  /** The name for rules and receipts. */
  readonly tool: string;
  /** The name as a model accepts it: ASCII, and 64 characters at most. */
  readonly modelName: string;
}

/** Throws if two capabilities would share a name: one would take the other's calls and rules. */
export function nameCapabilities(ids: readonly string[]): Named[] {
  if (!Array.isArray(ids)) throw new TypeError("client.capabilities must be a list of ids");
  const owners = new Map<string, string>();
  return ids.map((id) => {
    const name = toolName(checkedId(id));
    // A model's names are ASCII. A rule on "überweisung" must not be escaped as "berweisung".
    const tool = /(?![ -~])[\p{L}\p{N}]/u.test(id) ? ruleName(id) : name;
    const modelName = shortened(name);
    for (const taken of new Set([modelName, looseName(tool)])) {
      const rival = owners.get(taken);
      if (rival !== undefined) {
        throw new TypeError(
          `The capabilities "${rival}" and "${id}" would both be the tool "${taken}". Remove one from client.capabilities`,
        );
      }
      owners.set(taken, id);
    }
    return { id, tool, modelName };
  });
}

function toolName(id: string): string {
  const name = id
    .replace(/^urn:asap:cap:/i, "")
    .replace(/[^\w-]+/g, "_")
    .replace(/^_+|(?<!_)_+$/g, "");
  // The SDK would turn "-" into "_" later, after the check for rivals.
  return name.replaceAll("-", "_") || "capability";
}

function shortened(name: string): string {
  if (name.length <= LONGEST_NAME) return name;
  const suffix = `_${createHash("sha256").update(name).digest("hex").slice(0, 8)}`;
  return name.slice(0, LONGEST_NAME - suffix.length) + suffix;
}
