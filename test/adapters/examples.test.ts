import { expect, test } from "vitest";
import { start } from "../support/process.ts";

test.each(["ai", "langchain"])("the %s example runs, waits and is denied", async (name) => {
  expect(await start(`examples/${name}/main.ts`).done).toMatchObject({
    status: 0,
    stdout: "Refunded 20\n500 waits for a manager\nRefunded 500\n5000 ends in TOOL_DENIED\n",
  });
});
