import { truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { keys, scratch } from "../support/gate.ts";
import { cli, start } from "../support/process.ts";

const env = { NODE_OPTIONS: "--max-old-space-size=256", TOOLWARDEN_PUBLIC_KEY: keys.publicKey };

test("input past each limit is refused within a small heap", async () => {
  const child = start("test/abuse/oversize.ts", [], { env, cwd: scratch() });
  const { stdout, stderr } = await child.done;
  expect(stderr).toBe("");
  const { errors, peakMb } = JSON.parse(stdout);
  expect(errors).toEqual({
    "long arguments": expect.stringMatching(/^GuardError.*16 MiB/),
    "arguments that repeat themselves": expect.stringMatching(/^GuardError.*16 MiB/),
    "a sparse list": expect.stringMatching(/^GuardError.*16 MiB/),
    "deep arguments": expect.stringMatching(/^GuardError.*100 levels/),
    "a long id": expect.stringMatching(/^GuardError.*512 characters/),
    "a long policy file": expect.stringMatching(/^PolicyError.*4 MiB/s),
    "a deep policy file": expect.stringMatching(/^PolicyError/),
    "a policy file of aliases": expect.stringMatching(/^PolicyError.*alias/is),
    "a long condition": expect.stringMatching(/^PolicyError.*10,?000/s),
    "a deep condition": expect.stringMatching(/^PolicyError/),
    "a long checkpoint": expect.stringContaining("too long"),
    "an endless reply": expect.stringMatching(/^FatalError.*maxReplyBytes/),
    "an endless event": expect.stringMatching(/^FatalError.*maxEventBytes/),
    "an endless MCP line": expect.stringContaining("64 MiB"),
    "an endless form": expect.stringContaining("HTTP 413"),
  });
  // The cap does not count buffers.
  expect(peakMb).toBeLessThan(768);
});

test("`audit verify` refuses a line of a gigabyte within a small heap", async () => {
  const file = join(scratch(), "export.jsonl");
  writeFileSync(file, "");
  truncateSync(file, 2 ** 30);
  const { status, stderr } = await cli(["audit", "verify", file], { env });
  expect([status, stderr]).toEqual([2, expect.stringContaining("over the limit of 128 MiB")]);
});
