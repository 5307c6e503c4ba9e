// Runs a server as a child process, behind the proxy, on this process's own stdin and stdout.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { McpProxy, type ProxyOptions } from "./proxy.ts";

/** Between the steps of a shutdown. Clients kill the proxy itself after about four seconds. */
const PATIENCE_MS = 1500;
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** Resolves with the status to exit with, once the child has gone and every call is settled. */
export async function proxyCommand(
  [program = "", ...args]: readonly string[],
  options: ProxyOptions,
): Promise<number> {
  const env = Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^TOOLWARDEN_/i.test(name)),
  );
  const child = spawn(program, args, { env, stdio: ["pipe", "pipe", "inherit"] });
  await once(child, "spawn").catch((cause: NodeJS.ErrnoException) => {
    throw new Error(`Cannot start "${program}" (${cause.code}). Check its path`, { cause });
  });

  const { stdin, stdout } = process;
  const later = (steps: number, act: () => void): unknown =>
    setTimeout(act, steps * PATIENCE_MS).unref();
  let isStopping = false;
  const stop = (): void => {
    if (isStopping) return;
    isStopping = true;
    stdin.destroy();
    child.stdin.end();
    later(1, () => child.kill("SIGTERM"));
    later(2, () => child.kill("SIGKILL"));
  };
  let hasFailed = false;
  const fail = (error: NodeJS.ErrnoException): void => {
    if (error.code === "ERR_STREAM_PREMATURE_CLOSE") return;
    hasFailed = true;
    options.log(error.message);
  };
  child.stdin.on("error", stop);
  // Exiting at once, as other commands do when their reader leaves, would lose outcomes.
  stdout.removeAllListeners("error").on("error", stop);
  for (const signal of SIGNALS) {
    process.on(signal, () => {
      stop();
      child.kill(signal);
    });
  }

  const exited = once(child, "exit").finally(() => {
    stop();
    // A process that the child left behind may hold its output open. A slow client is waited for.
    const letGo = (): unknown =>
      stdout.writableNeedDrain ? later(1, letGo) : child.stdout.destroy();
    later(1, letGo);
  });
  const proxy = new McpProxy(
    { input: stdin, output: stdout },
    { input: child.stdout, output: child.stdin },
    options,
  );
  const [[code, signal]] = await Promise.all([
    exited,
    proxy.readClient().catch(fail).finally(stop),
    proxy.readServer().catch(fail).finally(stop),
  ]);
  return hasFailed ? 1 : (code ?? 128 + constants.signals[signal as NodeJS.Signals]);
}
