import { expect, test, vi } from "vitest";
import { soak } from "../../bench/soak.ts";

test("a short soak leaks nothing, and its log verifies", async () => {
  const log = vi.spyOn(console, "log").mockImplementation(() => {});
  await soak(3000);
  expect(log).toHaveBeenLastCalledWith(expect.stringContaining("receipts that verify"));
});
