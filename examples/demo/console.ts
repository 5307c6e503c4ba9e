import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createSigner, generateKeyPair } from "toolwarden";
import { createConsole, createLink, listen } from "toolwarden/console";
import { sqliteStore } from "toolwarden/sqlite";
import { manager, seed } from "./console-seed.ts";

const PEOPLE = [
  { ...manager(1), roles: ["manager", "auditor"] },
  manager(3),
  { id: "auditor-1", roles: ["auditor"] },
];

/** Serves the console on a temporary store, until Ctrl-C. */
export async function showConsole(): Promise<void> {
  const signer = createSigner(generateKeyPair("demo.example/payments").privateKey);
  const folder = await mkdtemp(join(tmpdir(), "toolwarden-demo-"));
  // Ctrl-C arrives twice, from the terminal and from npm, and the folder must still be cleared.
  const stopped = Promise.race(
    ["SIGINT", "SIGTERM"].map((name) =>
      once(
        process.on(name, () => {}),
        name,
      ),
    ),
  );
  try {
    console.log("Playing four weeks of a payments desk and a support desk…");
    const path = join(folder, "warden.db");
    await seed(path, signer);
    const store = sqliteStore(path);
    const app = createConsole({ store, signer });
    const server = await listen(app);
    for (const person of PEOPLE) {
      const link = await createLink({ signer, url: server.url, person, expiresIn: "8h" });
      console.log(`\nSign in as ${person.id} (${person.roles.join(", ")}):\n${link}`);
    }
    console.log(
      "\nEach link works once. Use a private window for a second person. Ctrl-C ends the demo.",
    );
    await stopped;
    await server.close();
    await app.close();
    await store.close();
  } finally {
    await rm(folder, { recursive: true });
  }
}
