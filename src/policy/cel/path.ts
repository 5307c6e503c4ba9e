// `within(path, folder)`. It reads the text alone, since the file system may be another machine's.
import { CHARACTERS_PER_STEP, charge } from "./meter.ts";
import { Unevaluable } from "./values.ts";

export const PLAIN_PATH = 'text that starts with "/", with no ".." step, backslash or NUL';

/** Where any other path leads depends on the tool and on links, so it has no answer. */
export function isPlainPath(path: unknown): path is string {
  // Windows drops the spaces after "..".
  return typeof path === "string" && path[0] === "/" && !/[\\\0]|\/\.\. *(\/|$)/.test(path);
}

export function within(path: unknown, folder: unknown): boolean {
  const steps = stepsOf(path);
  return stepsOf(folder).every((step, i) => step === steps[i]);
}

function stepsOf(path: unknown): string[] {
  if (typeof path === "string") charge(1 + (4 * path.length) / CHARACTERS_PER_STEP);
  if (!isPlainPath(path)) throw new Unevaluable(`within() takes ${PLAIN_PATH}`);
  return path.split("/").filter((step) => step !== "" && step !== ".");
}
