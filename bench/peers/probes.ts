// What each library does when tried, for the comparison in the README. Every cell is observed.
import { createHash } from "node:crypto";
import * as caslModule from "@casl/ability";
import * as cedarWasm from "@cedar-policy/cedar-wasm/nodejs";
import { AuditLogger, PolicyEngine, type PolicyRule } from "@microsoft/agent-governance-sdk";
import Database from "better-sqlite3";
import {
  ApprovalRequiredError,
  createSigner,
  type Decision,
  type GateOptions,
  generateKeyPair,
  guard,
  type PolicyDocument,
  policy,
  type Signer,
  sqliteStore,
  verifyLog,
  verifyReceipt,
} from "../calls.ts";
import { heading, scratchFile } from "../measure.ts";
import { signer } from "../workload.ts";
import { casbinModule } from "./engines.ts";
import {
  type Args,
  allowAll,
  type Cells,
  denying,
  principal,
  withSchemas,
} from "./faulty-rules.ts";

type Change = "none" | "edit" | "rewrite";

const publicKeys = [signer.publicKey];
const firstLine = (error: unknown): string => String(error).split("\n")[0]?.slice(0, 130) ?? "";

async function probe(question: string, cells: Cells): Promise<void> {
  heading(question);
  for (const [name, cell] of Object.entries(cells)) {
    const answer = await Promise.resolve()
      .then(cell)
      .catch((error) => `throws ${firstLine(error)}`);
    console.log(`  ${name.padEnd(24)}${answer}`);
  }
}

export async function probes(): Promise<void> {
  const [ceiling, misspelt] = [
    ["amount", ">"],
    ["amuont", ">"],
  ] as const;
  await probe(
    "Control: amount is 5, under a rule that denies amount > 9000",
    denying(...ceiling, { amount: 5 }),
  );
  await probe("Control: amount is 9999", denying(...ceiling, { amount: 9999 }));
  await probe("The deny rule misspells the field", {
    ...denying(...misspelt, { amount: 9999 }),
    ...withSchemas("amuont"),
  });
  await probe("Control: the field is spelt rightly", withSchemas("amount"));
  await probe("The call lacks the argument", denying(...ceiling, {}));
  await probe('The argument is the text "9,999"', denying(...ceiling, { amount: "9,999" }));
  await probe(
    "The deny rule misspells its operator, as =>",
    denying("amount", "=>", { amount: 9999 }),
  );
  await probe("A rule asks for approval", {
    toolwarden: approval,
    Microsoft: theirApproval,
    ...named(/approv/i),
  });
  await probe("Two calls an hour: three calls, a restart, one more", {
    toolwarden: limit,
    Microsoft: theirLimit,
    ...named(/limit|quota/i),
  });
  await probe("What the record of a call holds", {
    toolwarden: record,
    Microsoft: () => `in memory: ${Object.keys(audited().getEntries()[0] ?? {})}`,
    ...named(/audit|receipt|verif/i),
  });
  await probe("Control: the log is untouched", {
    toolwarden: () => edited("none"),
    Microsoft: () => theirEdited("none"),
  });
  await probe("A record is edited", {
    toolwarden: () => edited("edit"),
    Microsoft: () => theirEdited("edit"),
  });
  await probe("The log is rewritten with fresh hashes, without the key", {
    toolwarden: () => edited("rewrite"),
    Microsoft: () => theirEdited("rewrite"),
  });
  await probe("One record is checked offline, with a public key", {
    toolwarden: offline,
    Microsoft: () => `members that sign or take a key: ${membersOf({ AuditLogger }, /sign|key/i)}`,
  });
}

/** Where a library has nothing to try, this shows that much: no export or method has such a name. */
function named(pattern: RegExp): Cells {
  const modules = Object.entries({ casbin: casbinModule, Cedar: cedarWasm, CASL: caslModule });
  return Object.fromEntries(
    modules.map(([name, module]) => [
      name,
      () => `names like ${pattern}: ${membersOf(module, pattern)}`,
    ]),
  );
}

function membersOf(module: object, pattern: RegExp): string {
  const names = Object.entries(module).flatMap(([name, value]) => [
    name,
    ...Object.getOwnPropertyNames(value?.prototype ?? {}),
  ]);
  return names.filter((name) => pattern.test(name)).join(", ") || "none";
}

function open(
  path: string,
  document: Partial<PolicyDocument> = {},
  options: GateOptions<unknown> = {},
) {
  const rules = policy({ version: 1, rules: [allowAll], ...document });
  const gate = guard([rules], {
    store: sqliteStore(path),
    signer,
    identify: () => ({ principal }),
    ...options,
  });
  const pay = gate.wrap((_: Args) => "runs", { tool: "pay" });
  const attempt = (): Promise<string> => pay({ amount: 5 }).catch((error) => error.name);
  return { gate, pay, attempt };
}

async function approval(): Promise<string> {
  const { gate, pay, attempt } = open(scratchFile(), {
    rules: [allowAll, { id: "ask", ask: "pay" }],
  });
  const held = await pay({ amount: 5 }).catch((error) => error);
  if (!(held instanceof ApprovalRequiredError && held.approval)) return String(held);
  const { id } = held.approval;
  const own = await gate.approvals.approve(id, { approver: principal }).then(
    () => "counts",
    (error) => error.name,
  );
  await gate.approvals.approve(id, { approver: { id: "manager-1" } });
  const after = [await attempt(), await attempt()];
  await gate.close();
  return `${held.name}; the caller's own vote: ${own}; two calls after a manager's: ${after}`;
}

function engineWith(rule: PolicyRule): () => string {
  const engine = new PolicyEngine();
  engine.loadPolicy({ name: "rules", rules: [{ name: "rule", ...rule }] });
  return () => engine.evaluatePolicy(principal.id, { amount: 5 }).action;
}

function theirApproval(): string {
  const action = engineWith({ ruleAction: "require_approval", approvers: ["manager-1"] })();
  return `answers ${action}; the engine's methods to vote with: ${membersOf({ PolicyEngine }, /approv|vote/i)}`;
}

async function limit(): Promise<string> {
  const [path, limits] = [scratchFile(), [{ id: "hourly", tools: "pay", max: 2, window: "1h" }]];
  const first = open(path, { limits });
  const before = [await first.attempt(), await first.attempt(), await first.attempt()];
  await first.gate.close();
  const second = open(path, { limits });
  return `${before}; then ${await second.attempt().finally(() => second.gate.close())}`;
}

function theirLimit(): string {
  const start = (): (() => string) => engineWith({ ruleAction: "allow", limit: "2/hour" });
  return `${Array.from({ length: 3 }, start())}; then ${start()()}`;
}

/** A log of one call. */
async function logged(key: Signer = signer): Promise<{ path: string; decision: Decision }> {
  const [path, decisions] = [scratchFile(), [] as Decision[]];
  const { gate, pay } = open(
    path,
    {},
    { signer: key, onDecision: (one) => void decisions.push(one) },
  );
  await pay({ amount: 5 });
  await gate.close();
  return { path, decision: decisions[0] as Decision };
}

function audited(): AuditLogger {
  const logger = new AuditLogger();
  const entry = {
    agentId: principal.id,
    action: "pay",
    decision: "allow" as const,
    args: { amount: 5 },
  };
  logger.log(entry);
  return logger;
}

async function record(): Promise<string> {
  const store = sqliteStore((await logged()).path);
  const [entry] = await store.entries(0, 1);
  await store.close();
  const keys = (json = "{}"): string[] => Object.keys(JSON.parse(json));
  return `on disk: ${keys(entry?.receipt)}; beside it: ${keys(entry?.details ?? undefined)}`;
}

async function edited(change: Change): Promise<string> {
  // Whoever lacks the key can at best write a log of their own, under the same name.
  const { path } = await logged(
    change === "rewrite" ? createSigner(generateKeyPair("bench").privateKey) : signer,
  );
  const db = new Database(path);
  if (change === "edit")
    db.exec(`UPDATE receipts SET receipt = replace(receipt, '"pay"', '"look"')`);
  db.close();
  const store = sqliteStore(path);
  const result = await verifyLog(store, { publicKeys });
  await store.close();
  return result.ok ? "VERIFIES" : `detected: ${firstLine(result.damage.message)}`;
}

function theirEdited(change: Change): string {
  const logger = audited();
  for (const entry of logger.getEntries()) {
    if (change !== "none") entry.action = "look";
    const { hash: _, ...fields } = entry;
    if (change === "rewrite")
      entry.hash = createHash("sha256").update(JSON.stringify(fields)).digest("hex");
  }
  return logger.verify() ? "VERIFIES" : "detected";
}

async function offline(): Promise<string> {
  const { decision } = await logged();
  const changed = { ...decision, receipt: { ...decision.receipt, tool: "look" } };
  return `as given: ${verifyReceipt(decision, publicKeys)}; edited: ${verifyReceipt(changed, publicKeys)}`;
}
