import { expect, test } from "vitest";
import { isTemporal, PAGES } from "../docs/pages.ts";
import { typeFaults } from "../docs/types.ts";

test("the Temporal page's samples compile", () => {
  const pages = PAGES.filter(isTemporal);
  expect(pages).toHaveLength(1);
  expect(typeFaults(pages, "test/temporal")).toEqual([]);
}, 180_000);
