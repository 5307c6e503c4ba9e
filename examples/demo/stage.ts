import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { generateKeyPair } from "toolwarden";
import {
  type Capability,
  startProvider,
  type TestProvider,
} from "../../test/support/provider/index.ts";
import { type Desk, openDesk, type Settings } from "./desk.ts";
import { say } from "./terminal.ts";

/** What the scenes share. */
export interface Stage extends Desk {
  folder: string;
  settings: Settings;
  publicKey: string;
  bank: TestProvider;
  signToken(): Promise<string>;
}

export interface Scene {
  title: string;
  play(stage: Stage): Promise<void>;
}

const transfer: Capability = {
  name: "transfer",
  description: "Pay an amount to an account",
  input_schema: {
    type: "object",
    properties: {
      amount: { type: "integer", minimum: 1, description: "In whole EUR" },
      to: { type: "string", description: "The account's id" },
    },
    required: ["amount", "to"],
  },
  run({ amount, to }) {
    say("bank", `paid ${amount} EUR to ${to}`);
    return { status: "paid" };
  },
};

/** Sets up a bank, a gate and its log in a temporary folder, and clears them away after `show`. */
export async function withStage(
  liveModel: string | undefined,
  show: (stage: Stage) => Promise<void>,
): Promise<void> {
  const { privateKey, publicKey } = generateKeyPair("demo.example/payments");
  const folder = await mkdtemp(join(tmpdir(), "toolwarden-demo-"));
  const logPath = join(folder, "warden.db");
  const bank = await startProvider({ capabilities: [transfer] });
  let desk: Desk | undefined;
  try {
    const { agentJwt } = await bank.enroll(["transfer"]);
    const settings = { logPath, privateKey, bankUrl: bank.url.href, agentJwt, liveModel };
    desk = await openDesk(settings);
    await show({ ...desk, folder, settings, publicKey, bank, signToken: agentJwt });
  } finally {
    await Promise.all([desk?.gate.close(), bank.close()]);
    await rm(folder, { recursive: true });
  }
}
