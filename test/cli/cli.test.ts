import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { createSigner, deny } from "toolwarden";
import { describe, expect, it } from "vitest";
import { durable, keys, open, scratch } from "../support/gate.ts";
import { cli } from "../support/process.ts";

async function store(calls = 2, guards = [open]) {
  const { gate, path } = durable(guards);
  const pay = gate.wrap(() => {}, { tool: "pay" });
  await Promise.allSettled(Array.from({ length: calls }, (_, amount) => pay({ amount })));
  await gate.close();
  return path;
}

it("init makes a key and a policy that pass, and never overwrites", async () => {
  const cwd = scratch();
  const read = (name) => readFileSync(join(cwd, name), "utf8");
  const first = await cli(["init"], { cwd });
  const key = read("toolwarden.key");
  expect(first).toMatchObject({ status: 0, stdout: expect.stringContaining("Next:") });
  expect(first.stdout).not.toContain(key.trim());
  expect(statSync(join(cwd, "toolwarden.key")).mode & 0o777).toBe(0o600);
  expect(createSigner(key).publicKey).toBe(read("toolwarden.pub").trim());
  expect((await cli(["check", "policy.yaml"], { cwd })).status).toBe(0);

  writeFileSync(join(cwd, "policy.yaml"), "version: 1\nrule: []\n");
  expect((await cli(["init"], { cwd })).stdout).toContain("Kept policy.yaml");
  expect(read("toolwarden.key")).toBe(key);
  expect(await cli(["check", "policy.yaml"], { cwd })).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('policy.yaml:2: unknown key "rule"'),
  });
});

describe("audit", () => {
  it("verifies, warns of the tail, and reads a kept checkpoint as Windows saves it", async () => {
    const path = await store();
    const env = { TOOLWARDEN_STORE: path, TOOLWARDEN_PUBLIC_KEY: keys.publicKey };
    const plain = await cli(["audit", "verify"], { env });
    expect(plain).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(/4 receipts[\s\S]*cut-off tail shows only against/),
    });

    const { stdout: note } = await cli(["audit", "checkpoint"], { env });
    writeFileSync(`${path}.note`, `\ufeff${note.replaceAll("\n", "\r\n")}\r\n`);
    const kept = await cli(["audit", "verify", "--checkpoint", `${path}.note`, "--json"], { env });
    expect(JSON.parse(kept.stdout)).toMatchObject({ ok: true, kept: 4 });
  });

  it("says where the damage is, with status 1", async () => {
    const path = await store();
    new Database(path).exec("UPDATE receipts SET details = '{}' WHERE position = 1").close();
    const result = await cli(["audit", "verify", "--store", path, "--public-key", keys.publicKey]);
    expect(result).toMatchObject({
      status: 1,
      stdout: expect.stringContaining("first damage is at receipt 1"),
    });
  });

  it("exports JSON lines, and CSV whose cells stay text", async () => {
    const path = await store(1, [{ name: "no", check: () => deny("=1+1") }]);
    const { stdout } = await cli(["audit", "export", "--store", path]);
    expect(JSON.parse(stdout)).toMatchObject({
      index: 0,
      receipt: { effect: "deny" },
      args: { amount: 0 },
      reason: "=1+1",
    });
    expect((await cli(["audit", "export", "--store", path, "--format", "csv"])).stdout).toContain(
      ",'=1+1,",
    );
  });

  it("takes a closed pipe for no error", async () => {
    const result = await cli(["audit", "export", "--store", await store(2000)], {
      shell: '"$@" | head -1',
    });
    expect(result).toMatchObject({ stderr: "", stdout: expect.stringContaining('"index":0') });
  });
});

it("answers a wrong call with status 2, and creates nothing", async () => {
  const cwd = scratch();
  const calls = [
    ["nonsense"],
    ["audit", "verify"],
    ["check", "gone.yaml"],
    ["audit", "checkpoint", "--store", "gone.db"],
  ];
  const results = await Promise.all(calls.map((args) => cli(args, { cwd })));
  expect(results.map(({ status }) => status)).toEqual([2, 2, 2, 2]);
  expect(results[3].stderr).toMatch(/^There is no store at gone.db. Check the path.*\n$/);
  expect(existsSync(join(cwd, "gone.db"))).toBe(false);
});
