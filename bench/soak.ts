// A long mix of calls, which throws unless nothing leaked and the log verifies.
import { getEventListeners } from "node:events";
import { queryObjects, setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import {
  type ApprovalRequiredError,
  allow,
  createSigner,
  type Guard,
  type GuardError,
  generateKeyPair,
  guard,
  type Identity,
  policy,
  verifyLog,
} from "toolwarden";
import { sqliteStore } from "toolwarden/sqlite";
import { expectSame, heading, row, scratchFile } from "./measure.ts";

const LANES = 128;
const ROUNDS = 10;
const MB = 2 ** 20;
const MAX_GROWTH = 2 * MB;
/** Node and a test runner keep a few of their own. */
const SPARE_TIMERS = 5;

type Context = Identity & { signal?: AbortSignal };
type Execute = (args: object, context: Context) => Promise<unknown>;

const rules = policy({
  version: 1,
  trust: [{ from: "find", values: "result.to" }],
  rules: [
    { id: "all", allow: "*" },
    { id: "cap", deny: "pay", when: "args.amount > 100" },
    { id: "four-eyes", ask: "refund", approvers: { roles: ["manager"] } },
    { id: "known", deny: "send", when: "!trusted(args.to)" },
  ],
  limits: [
    { id: "roomy", tools: "spend", max: 1e9, per: "principal.id", window: "1s" },
    { id: "tight", tools: "splurge", sum: "args.amount", max: 1, window: "1h" },
  ],
});
const hangs: Guard = {
  name: "hangs",
  check: ({ tool }) => (tool === "slow" ? new Promise(() => {}) : allow()),
};

export async function soak(calls = 1_000_000): Promise<void> {
  heading(`A soak of ${calls.toLocaleString("en-US")} calls`);
  const timersBefore = timers();
  const { privateKey, publicKey } = generateKeyPair("example.com/soak");
  const store = sqliteStore(scratchFile());
  const shared = new AbortController().signal;
  const options = {
    store,
    signer: createSigner(privateKey),
    identify: (context: Context) => context,
    signal: () => shared,
  };
  const gate = guard([rules, hangs], { ...options, timeoutMs: 60_000, onApproval() {} });
  const hasty = guard([hangs], { ...options, timeoutMs: 20 });
  const count = { calls: 0, ran: 0, votes: 0, timeouts: 0 };
  const echo = (args: object, _: Context): object => {
    count.ran++;
    return args;
  };
  const wrap = (tool: string, on = gate): Execute => on.wrap(echo, { tool });
  const [pay, refund, find, send] = [wrap("pay"), wrap("refund"), wrap("find"), wrap("send")];
  const [spend, splurge, slow] = [wrap("spend"), wrap("splurge"), wrap("slow")];

  const expect = async (fate: string, call: Promise<unknown>): Promise<string> => {
    count.calls++;
    const error: Partial<ApprovalRequiredError & Pick<GuardError, "failure">> | undefined =
      await call.then(
        () => undefined,
        (thrown) => thrown,
      );
    expectSame("A call's fate", error ? (error.failure ?? error.decision?.effect) : "ran", fate);
    return error?.approval?.id ?? "";
  };
  const step = async (i: number): Promise<unknown> => {
    const who = { principal: { id: `teller-${i % 97}` } };
    const share = i % 100;
    if (share < 1) {
      const id = await expect("ask", refund({ i }, who));
      await gate.approvals.approve(id, { approver: { id: "manager-1", roles: ["manager"] } });
      count.votes++;
      return expect("ran", refund({ i }, who));
    }
    if (share < 3) {
      const [args, visitor] = [{ to: `${i}@example.com` }, { ...who, session: `s-${i}` }];
      await expect("ran", find(args, visitor));
      return expect("ran", send(args, visitor));
    }
    if (share < 4) {
      count.timeouts++;
      return expect("timeout", wrap("slow", hasty)({}, who));
    }
    if (share < 6) {
      const stop = new AbortController();
      setImmediate(() => stop.abort());
      return expect("aborted", slow({}, { ...who, signal: stop.signal }));
    }
    if (share < 9) return expect("ran", spend({}, who));
    if (share < 10) return expect("deny", splurge({ amount: 2 }, who));
    if (share < 15) return expect("ran", wrap("pay")({ amount: 1 }, who));
    if (share < 25) return expect("ran", pay({ amount: 1 }, { ...who, signal: shared }));
    return share < 55
      ? expect("deny", pay({ amount: 500 }, who))
      : expect("ran", pay({ amount: 5 }, who));
  };

  const heaps: number[] = [];
  let next = 0;
  row("calls", "heap and buffers", "RSS");
  for (let round = 1; round <= ROUNDS; round++) {
    const lane = async (): Promise<void> => {
      while (count.calls < (calls * round) / ROUNDS) await step(next++);
    };
    await Promise.all(Array.from({ length: LANES }, lane));
    await gate.flush();
    const heap = await heldBytes();
    heaps.push(heap);
    row(count.calls.toLocaleString("en-US"), inMb(heap), inMb(process.memoryUsage.rss()));
  }

  // Caches fill and are emptied, so peaks are compared.
  const growth = Math.max(...heaps.slice(-3)) - Math.max(...heaps.slice(0, ROUNDS / 2));
  if (growth > MAX_GROWTH) throw new Error(`The heap grew by ${inMb(growth)}`);
  const leaked = timers() - timersBefore;
  if (leaked > SPARE_TIMERS) throw new Error(`${leaked} timers leaked`);
  expectSame("The number of abort listeners", getEventListeners(shared, "abort").length, 0);

  const log = await verifyLog(store, { publicKeys: [publicKey] });
  if (!log.ok) throw new Error(`The log does not verify: ${log.damage.message}`);
  expectSame("The number of approved calls", log.approved, count.votes);
  // The hasty gate may have no time to record that it had no time.
  const missing = count.calls + count.ran + count.votes - log.size;
  if (missing < 0 || missing > count.timeouts) throw new Error(`${missing} receipts are missing`);
  await gate.close();
  row("receipts that verify", log.size.toLocaleString("en-US"));
}

/** What is left on the heap and in buffers after a full collection. */
export async function heldBytes(): Promise<number> {
  setFlagsFromString("--expose-gc");
  for (let i = 0; i < 2; i++) {
    await new Promise(setImmediate);
    runInNewContext("gc")();
  }
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}

/** Counted on the heap, since no list has the timers that do not keep a process alive. */
function timers(): number {
  const sample = setTimeout(() => {});
  clearTimeout(sample);
  return queryObjects(sample.constructor, { format: "count" });
}

function inMb(bytes: number): string {
  return `${(bytes / MB).toFixed(1)} MB`;
}
