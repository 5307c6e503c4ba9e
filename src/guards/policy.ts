import { resolve } from "node:path";
import type { Call } from "../gate/call.ts";
import type { Guard, View } from "../gate/guard.ts";
import type { Limit } from "../gate/limits/charge.ts";
import type { Verdict } from "../gate/verdict.ts";
import { BoundTools } from "../policy/bound-tools.ts";
import { runCases } from "../policy/cases.ts";
import { CompiledPolicy } from "../policy/compile.ts";
import type { PolicyDocument } from "../policy/document.ts";
import { PolicyError } from "../policy/error.ts";
import { readPolicyFile } from "../policy/file.ts";
import { judge, limitsOf } from "../policy/judge.ts";

export interface PolicyGuard extends Guard {
  /** The digest that receipts carry. */
  readonly digest: string;
  /** Works without a gate too, as for a call with no session. */
  check(call: Call): Verdict;
  /** A promise only where a rule for the tool reads the session. */
  check(call: Call, view: View): Verdict | Promise<Verdict>;
  limits(call: Partial<Call>, now: number): Limit[];
  mayAsk(tool: string): boolean;
  /**
   * Puts the document in force, or without one the file that was loaded. If it is unusable, fails
   * its tests or does not fit a bound tool, this rejects and the old policy stays.
   */
  reload(document?: PolicyDocument): Promise<void>;
}

type Version = Omit<PolicyGuard, "reload">;

/** A guard from a policy document. Throws a `PolicyError` if any part of it is unusable. */
export function policy(document: PolicyDocument): PolicyGuard {
  return reloadable(new CompiledPolicy(document));
}

/** A guard from a YAML or JSON file. */
export async function loadPolicy(path: string): Promise<PolicyGuard> {
  const { document, origin } = await readPolicyFile(path);
  return reloadable(new CompiledPolicy(document, origin), resolve(path));
}

function reloadable(first: CompiledPolicy, path?: string): PolicyGuard {
  const bound = new BoundTools();
  let current = guardFor(first);
  /** Reloads take turns, so that the last one asked for is the one in force. */
  let turn: Promise<unknown> = Promise.resolve();

  async function reload(given: [PolicyDocument?]): Promise<void> {
    const file = given.length === 0 ? path : undefined;
    if (given.length === 0 && !file) {
      throw new TypeError("This policy has no file. Pass reload() the new document");
    }
    const { document, origin } = file
      ? await readPolicyFile(file)
      : { document: given[0], origin: undefined };
    const compiled = new CompiledPolicy(document, origin);
    const next = guardFor(compiled);
    const { failures } = await runCases(compiled, next, origin);
    if (failures.length > 0) throw new PolicyError(failures);
    // Nothing is awaited from here on, so no tool can be bound between the look and the swap.
    for (const [name, schema] of bound) compiled.bind(name, schema);
    current = next;
  }

  return {
    name: current.name,
    get digest() {
      return current.digest;
    },
    get revision() {
      return current.digest;
    },
    bind(tool) {
      const notes = current.bind?.(tool);
      if (tool.schema) bound.add(tool.name, tool.schema);
      return notes;
    },
    check: ((call: Call, view: View) => current.check(call, view)) as PolicyGuard["check"],
    vouch: (call, result) => current.vouch?.(call, result) ?? [],
    limits: (call, now) => current.limits(call, now),
    mayAsk: (tool) => current.mayAsk(tool),
    reload(...given) {
      const done = turn.then(() => reload(given));
      turn = done.catch(() => {});
      return done;
    },
  };
}

/** One version of a policy, which never changes. */
export function guardFor(compiled: CompiledPolicy): Version {
  const withSource = (verdict: Verdict): Verdict => {
    verdict.source = compiled.source;
    return verdict;
  };
  return {
    name: "policy",
    digest: compiled.digest,
    bind: ({ name, schema }) => compiled.bind(name, schema),
    check: ((call: Call, view?: View) => {
      const verdict = judge(compiled, call, view?.now ?? Date.now(), view);
      if (!view) return verdict;
      return verdict instanceof Promise ? verdict.then(withSource) : withSource(verdict);
    }) as PolicyGuard["check"],
    vouch: (call, result) => compiled.memory.vouch(call, result),
    limits: (call, now) => limitsOf(compiled, call, now),
    mayAsk: (tool) => compiled.rulesFor(tool).ask.length > 0,
  };
}
