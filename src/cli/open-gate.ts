// How a command reaches a store through a gate: by --store and keys, or by a --config module.
import { existsSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { type Command, Option } from "commander";
import type { Gate } from "../gate/gate.ts";
import type { Guard } from "../gate/guard.ts";
import type { GateOptions } from "../gate/options.ts";
import { CHECKPOINT_KEY, type StoreReader } from "../gate/store.ts";
import { deny } from "../gate/verdict.ts";
import { createSigner, type Signer } from "../log/keys.ts";
import { each } from "./flags.ts";
import { openStore, reading, readPublicKeys, storeOption } from "./inputs.ts";

/** Reading takes a public key, and writing the signing key. Only "create" accepts a new store. */
export type Access = "read" | "write" | "create";

interface GateFlags {
  store?: string;
  config?: string;
  publicKey?: string[];
  trustedKey?: string[];
}

export type Keeping = Required<Pick<GateOptions, "store" | "signer" | "trustedKeys">> &
  Pick<GateOptions, "onApproval">;

/** For commands that run no tool. */
export const NO_CALLS: Guard = { name: "cli", check: () => deny("This gate runs no tools") };

/** Adds the flags that `usingGate` reads. */
export function addGateFlags(command: Command, access: Access): Command {
  const keys = (flags: string, description: string, variable: string): Option =>
    new Option(flags, `${description}, or its file; repeatable`).env(variable).argParser(
      // Between rotations the variable is often set, and empty.
      (value: string, earlier: string[] = []) => (value.trim() ? each(value, earlier) : earlier),
    );
  command
    .addOption(storeOption().makeOptionMandatory(false))
    .addOption(
      new Option("--config <module>", "a module that exports store and signer").env(
        "TOOLWARDEN_CONFIG",
      ),
    )
    .addOption(
      keys("--trusted-key <key>", "another public key of this log", "TOOLWARDEN_TRUSTED_KEYS"),
    );
  if (access !== "read") return command;
  return command.addOption(
    keys("--public-key <key>", "in place of TOOLWARDEN_KEY, a public key", "TOOLWARDEN_PUBLIC_KEY"),
  );
}

/** Opens a gate on a store, and closes it after use. */
export async function usingGate<T>(
  command: Command,
  access: Access,
  use: (gate: Gate, keeping: Keeping) => Promise<T>,
  guards: readonly Guard[] = [NO_CALLS],
): Promise<T> {
  const flags = command.opts<GateFlags>();
  const { guard } = await import("../guard.ts");
  const trusted = await readPublicKeys(flags.trustedKey ?? []);
  const { name, value } = chooseSource(command);
  const keeping = await (name === "config"
    ? fromConfig(value, access)
    : fromStore(value, flags, access));
  let gate: Gate | undefined;
  try {
    const options = { ...keeping, trustedKeys: [...keeping.trustedKeys, ...trusted] };
    gate = guard(guards, options);
    return await use(gate, options);
  } finally {
    await (gate ?? keeping.store).close();
  }
}

/** A flag beats a variable. Between equals nothing is guessed. */
function chooseSource(command: Command): { name: string; value: string } {
  const from = (source: string): string[] =>
    ["store", "config"].filter((name) => command.getOptionValueSource(name) === source);
  const [name, other] = from("cli").length > 0 ? from("cli") : from("env");
  if (!name || other) throw new Error("Name the store with either --store or --config");
  return { name, value: command.getOptionValue(name) };
}

async function fromStore(location: string, flags: GateFlags, access: Access): Promise<Keeping> {
  const trustedKeys = await readPublicKeys(flags.publicKey ?? []);
  const key = process.env.TOOLWARDEN_KEY;
  if (access === "read" && trustedKeys.length === 0 && !key) {
    throw new Error("Give --public-key, or set TOOLWARDEN_KEY, so that the log can be checked");
  }
  const signer = trustedKeys[0] ? readerOf(trustedKeys[0]) : createSigner(key);
  // Opening it to write would make a mistyped store, in which a halt stops nothing.
  if (access === "write") await reading(location, hasReceipts);
  return { store: await openStore(location, { readOnly: access === "read" }), signer, trustedKeys };
}

async function fromConfig(path: string, access: Access): Promise<Keeping> {
  if (!existsSync(path)) throw new Error(`There is no module at ${path}`);
  const module = await import(pathToFileURL(path).href);
  const {
    store,
    signer,
    trustedKeys = [],
    onApproval,
  } = module.store ? module : (module.default ?? {});
  try {
    if (typeof store?.transact !== "function" || !signer || !Array.isArray(trustedKeys)) {
      throw new Error(`${path} must export store and signer, and may export a list trustedKeys`);
    }
    // The module has opened the store by now, and has made it if its path was wrong.
    if (access === "create" || (await hasReceipts(store)))
      return { store, signer, trustedKeys, onApproval };
    throw new Error(
      `The store of ${path} has no receipts, so it may not be your app's. Check its path and the working directory, or name it with --store`,
    );
  } catch (error) {
    await store?.close?.();
    throw error;
  }
}

async function hasReceipts(store: StoreReader): Promise<boolean> {
  const [checkpoint] = await store.get([CHECKPOINT_KEY]);
  return checkpoint !== undefined;
}

function readerOf(publicKey: string): Signer {
  return { publicKey, sign: () => Promise.reject(new Error("A public key cannot sign")) };
}
