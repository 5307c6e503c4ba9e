import { writeFileSync } from "node:fs";
import { policy } from "toolwarden";
import { postgresStore } from "toolwarden/postgres";
import { expect, it, onTestFinished } from "vitest";
import { durable, scratch } from "../support/gate.ts";
import { startPostgres } from "../support/postgres.ts";
import { cli } from "../support/process.ts";

it("replays a PostgreSQL store, and shows the policy kept in it", async () => {
  const server = await startPostgres();
  onTestFinished(() => server.stop());
  const document = { version: 1, rules: [{ id: "all", allow: "pay" }] };
  const rules = policy(document);
  const { gate } = durable([rules], { store: postgresStore(server.url) });
  const pay = gate.wrap(() => {}, { tool: "pay" });
  await Promise.all(Array.from({ length: 600 }, (_, n) => pay({ n })));
  await gate.close();

  const file = `${scratch()}/next.yaml`;
  writeFileSync(file, "version: 1\nrules: [{ id: small, allow: pay, when: args.n < 100 }]");
  const env = { TOOLWARDEN_STORE: server.url };
  const replayed = await cli(["replay", file], { env });
  expect(replayed.stdout).toContain("600 decisions: 500 would change, 100 would not");
  const shown = await cli(["policy", "show", rules.digest], { env });
  expect(JSON.parse(shown.stdout)).toEqual(document);
});
