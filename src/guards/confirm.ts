import type { Call } from "../gate/call.ts";
import type { Guard } from "../gate/guard.ts";
import { isIdList } from "../gate/ids.ts";
import { assertKnownKeys } from "../gate/known-keys.ts";
import { allow, deny } from "../gate/verdict.ts";
import { ToolSet } from "../policy/tool-set.ts";

export interface ConfirmOptions<Args = unknown> {
  /** The tools to ask about: names or globs. Every tool by default. */
  tools?: string | string[];
  /** Only `false` lets a call pass without a question. It runs for a preview too. */
  when?(call: Call<Args>): boolean | Promise<boolean>;
}

/** Asks one person, through a callback, one call at a time. Only `true` allows. It needs no store. */
export function confirm<Args = unknown>(
  question: (call: Call<Args>) => boolean | Promise<boolean>,
  options: ConfirmOptions<Args> = {},
): Guard {
  if (typeof question !== "function")
    throw new TypeError("confirm() takes the function that asks first");
  assertKnownKeys("confirm()", options, ["tools", "when"]);
  const { tools = "*", when = () => true } = options;
  const names = [tools].flat();
  if (names.length === 0 || !isIdList(names))
    throw new TypeError("tools must be a name, a glob, or a list of at least one");
  if (typeof when !== "function") throw new TypeError("when must be a function of the call");
  const covered = new ToolSet(names, "restricts");
  let turn: Promise<unknown> = Promise.resolve();

  return {
    name: "confirm",
    mayAsk: () => false,

    async check(given, view) {
      const call = given as Call<Args>;
      if (!covered.has(call.tool) || (await when(call)) === false) return allow();
      if (view.preview) return { effect: "ask", terms: [] };

      // An open question keeps its turn even if its call is aborted, or the next call would get its answer.
      const answer = turn.then(() => !call.signal?.aborted && question(call));
      turn = answer.catch(() => {});
      return (await view.untimed(answer)) === true ? allow() : deny("It was not confirmed");
    },
  };
}
