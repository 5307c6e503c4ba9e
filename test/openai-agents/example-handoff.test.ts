import { expect, test } from "vitest";
import { start } from "../support/process.ts";

test("the handoff example crosses providers and escalates, with no key", async () => {
  const { status, stdout, stderr } = await start("examples/handoff/main.ts").done;
  expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
  expect(stdout.trim().split("\n")).toEqual(
    [
      "client.agentJwt is scoped to",
      "Book me a flight",
      "allow handoff:airline",
      'was asked "Book me a flight to Lisbon"',
      "deny book_seat",
      "approves the request",
      "allow book_seat",
      "booked seat 14A",
      "You have seat 14A",
    ].map((line) => expect.stringContaining(line)),
  );
});
