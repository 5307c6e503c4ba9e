// A payment waits while a manager approves it in a chat. The chat is a stand-in on loopback.
// Run it with `npx tsx examples/chat/main.ts`.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { serve } from "@hono/node-server";
import { createSigner, generateKeyPair, guard, type Principal, policy } from "toolwarden";
import { sqliteStore } from "toolwarden/sqlite";
import { postTo, sign, takeVotes } from "./bridge.ts";

const secret = randomUUID();
const directory = new Map<string, Principal>([
  ["U001", { id: "teller-1", roles: ["manager"] }],
  ["U002", { id: "manager-1", roles: ["manager"] }],
]);

const chat = await listen(async (request) => {
  const { text, buttonsFor } = (await request.json()) as { text: string; buttonsFor?: string };
  console.log(text);
  if (buttonsFor) {
    await press("U002", buttonsFor, "a guess at the secret");
    for (const user of ["U999", "U001", "U002"]) await press(user, buttonsFor, secret);
  }
  return new Response();
});

const rules = [
  { id: "payments", allow: "pay" },
  { id: "four-eyes", ask: "pay", when: "args.amount > 1000", approvers: { roles: ["manager"] } },
];
const gate = guard([policy({ version: 1, rules })], {
  store: sqliteStore(":memory:"),
  signer: createSigner(generateKeyPair("example.com/chat").privateKey),
  identify: () => ({ principal: directory.get("U001") }),
  onApproval: postTo(chat.url),
  approvalWaitMs: 30_000,
});
const votes = await listen(takeVotes(gate, secret, (user) => directory.get(user)));

const pay = gate.wrap(({ amount }: { amount: number }) => `Paid ${amount}`, { tool: "pay" });
const result = await pay({ amount: 2500 });
await gate.close();
console.log(result);
for (const { close } of [chat, votes]) close();

async function press(user: string, approval: string, key: string): Promise<void> {
  const body = JSON.stringify({ user, approval, vote: "approve", sentAt: Date.now() });
  const headers = { "x-signature": sign(key, body) };
  const reply = await fetch(votes.url, { method: "POST", body, headers });
  console.log(`${user} presses Approve: ${reply.status} ${await reply.text()}`);
}

async function listen(
  fetch: (request: Request) => Promise<Response>,
): Promise<{ url: string; close(): void }> {
  const server = serve({ fetch, hostname: "127.0.0.1", port: 0 });
  await once(server, "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    close: () => server.close(),
  };
}
