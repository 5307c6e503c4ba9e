// A throwaway Temporal dev server, on loopback and in memory.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Client, Connection } from "@temporalio/client";
import { DefaultLogger, NativeConnection, Runtime } from "@temporalio/worker";
import { listen } from "../support/loopback.ts";

export class MissingServer extends Error {
  readonly code = "NO_TEMPORAL";
}

Runtime.install({
  logger: new DefaultLogger("ERROR"),
  telemetryOptions: { logging: { filter: { core: "ERROR", other: "ERROR" } } },
});

export async function startTemporal() {
  const onPath = (process.env.PATH ?? "").split(delimiter).map((each) => join(each, "temporal"));
  const program = (process.env.TEMPORAL_CLI ? [process.env.TEMPORAL_CLI] : onPath).find(existsSync);
  if (!program) {
    throw new MissingServer(
      "temporal is missing. Install conda-forge's temporalio-cli, and put it on PATH or in TEMPORAL_CLI",
    );
  }
  const free = await listen(() => {});
  await free.close();
  const { host: address, port } = free.url;
  const child = spawn(
    program,
    ["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port],
    { stdio: "ignore", env: { TEMPORAL_VERSION_CHECK_DISABLED: "1" } },
  );
  const kill = () => child.kill("SIGKILL");
  process.on("exit", kill);
  const closed = once(child, "close").finally(() => process.off("exit", kill));

  for (const end = Date.now() + 120_000; ; await sleep(250)) {
    const connection = Connection.lazy({ address });
    try {
      await connection.workflowService.describeNamespace({ namespace: "default" });
    } catch (cause) {
      await connection.close();
      if (child.exitCode === null && Date.now() < end) continue;
      kill();
      throw new Error(`${program} did not start`, { cause });
    }
    const native = await NativeConnection.connect({ address });
    return {
      address,
      native,
      client: new Client({ connection }),
      async stop() {
        await Promise.allSettled([connection.close(), native.close()]);
        kill();
        await closed;
      },
    };
  }
}
