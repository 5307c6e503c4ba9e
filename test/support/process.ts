import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const TSX = new URL("../../node_modules/tsx/dist/loader.mjs", import.meta.url).href;

/** Runs a TypeScript file of this repository in a process of its own. */
export function start(file, args = [], { env, cwd, shell } = {}) {
  const command = [process.execPath, "--import", TSX, `${ROOT}${file}`, ...args];
  const [program, ...rest] = shell ? ["sh", "-c", shell, "sh", ...command] : command;
  const child = spawn(program, rest, {
    cwd,
    env: { PATH: process.env.PATH, TSX_TSCONFIG_PATH: `${ROOT}tsconfig.json`, ...env },
  });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    child[name].setEncoding("utf8").on("data", (text) => {
      output[name] += text;
    });
  }
  const done = once(child, "close").then(([status]) => ({ status, ...output }));
  return { child, output, done };
}

export function cli(args, options) {
  return start("src/cli/main.ts", args, options).done;
}
