import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { type Browser, chromium, type Page } from "playwright-core";

const AXE = readFileSync(createRequire(import.meta.url).resolve("axe-core/axe.min.js"), "utf8");

/** Debian's Chromium. Without it the tests fail. */
export function launch(): Promise<Browser> {
  const executablePath = process.env.CHROMIUM ?? "/usr/bin/chromium";
  if (!existsSync(executablePath)) {
    throw new Error(
      `No browser at ${executablePath}. Run: apt-get install chromium, or set CHROMIUM`,
    );
  }
  return chromium.launch({ executablePath });
}

/** What axe finds, and any sideways scrolling: wide and light, then narrow and dark. */
export async function flaws(page: Page): Promise<string[]> {
  const found: string[] = [];
  await page.evaluate(AXE);
  for (const [width, colorScheme] of [
    [360, "dark"],
    [1280, "light"],
  ] as const) {
    await page.setViewportSize({ width, height: 800 });
    await page.emulateMedia({ colorScheme });
    const { violations } = await page.evaluate("axe.run()");
    for (const { id, nodes } of violations) found.push(`${id} at ${width}: ${nodes[0].html}`);
    if (await page.evaluate("document.documentElement.scrollWidth > innerWidth")) {
      found.push(`scrolls sideways at ${width}`);
    }
  }
  return found;
}
