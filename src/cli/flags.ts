// Readers of flag values. An unset shell variable leaves a flag empty, or makes it swallow the next.
import { type Command, InvalidArgumentError } from "commander";
import type { Call, Principal } from "../gate/call.ts";

export function text(value: string, earlier?: unknown): string {
  if (value.startsWith("--"))
    throw new InvalidArgumentError("It looks like a flag. Is a shell variable unset?");
  if (earlier !== undefined) throw new InvalidArgumentError("The flag can be given only once.");
  return value;
}

export function id(value: string, earlier?: unknown): string {
  if (value.trim() === "")
    throw new InvalidArgumentError("It is empty. Is a shell variable unset?");
  return text(value, earlier);
}

/** For a flag that can be repeated. */
export function each(value: string, earlier: string[] = []): string[] {
  return [...earlier, id(value)];
}

export interface PersonFlags {
  role?: string[];
  attribute?: string[];
}

export function addPersonFlags(command: Command): Command {
  return command
    .option("--role <role>", "one of their roles; repeatable", each)
    .option("--attribute <name=value>", "another attribute, as JSON or text; repeatable", each);
}

export function personOf(own: { id: string; tenant?: string }, flags: PersonFlags): Principal {
  const person = { ...own, roles: flags.role ?? [] };
  const attributes = (flags.attribute ?? []).map((pair) => {
    const [, name, value = ""] = /^([^=]+)=(.+)$/s.exec(pair) ?? [];
    if (!name) throw new Error("Write --attribute as NAME=VALUE, such as ceiling=5000");
    if (Object.hasOwn(person, name)) throw new Error(`${name} has a flag of its own. See --help`);
    return [name, jsonOrText(value)];
  });
  return { ...Object.fromEntries(attributes), ...person };
}

export interface CallFlags
  extends PersonFlags,
    Pick<Partial<Call>, "tool" | "tenant" | "agent" | "session"> {
  principal?: string;
  args?: string;
  facts?: string;
}

export function addCallFlags(command: Command): Command {
  for (const key of ["tool", "tenant", "agent", "session", "principal"])
    command.option(`--${key} <id>`, `the call's ${key}`, id);
  addPersonFlags(command);
  for (const key of ["args", "facts"]) command.option(`--${key} <json>`, `the call's ${key}`, text);
  return command;
}

export function callFrom(flags: CallFlags): Partial<Call> {
  const { tool, tenant, agent, session, principal } = flags;
  if (principal === undefined && (flags.role ?? flags.attribute)) {
    throw new Error("--role and --attribute describe a principal. Name one with --principal");
  }
  const json = (name: "args" | "facts"): unknown => {
    try {
      return flags[name] === undefined ? undefined : JSON.parse(flags[name]);
    } catch {
      throw new Error(`--${name} must be JSON, such as '{"to":"acct-1"}'`);
    }
  };
  return {
    ...{ tool, tenant, agent, session, args: json("args"), facts: json("facts") },
    principal: principal === undefined ? undefined : personOf({ id: principal }, flags),
  };
}

function jsonOrText(value: string): unknown {
  try {
    return JSON.parse(value);
  } catch {
    return value;
  }
}
