import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Command } from "commander";
import { createSigner, generateKeyPair } from "../log/keys.ts";
import { readLines } from "./inputs.ts";
import { refuse, say } from "./output.ts";

const STARTER_POLICY = `# A call runs only if an allow rule matches it and no deny rule does. Order does not matter.
# After a change, run: npx toolwarden check policy.yaml
version: 1
rules:
  - id: reads
    allow: ["get_*", "list_*"]

  - id: small-transfers
    allow: transfer
    when: '"teller" in principal.roles && args.amount <= 1000'

  - id: positive-amounts
    deny: transfer
    when: args.amount <= 0
    reason: An amount must be above zero

  # An ask rule holds an allowed call until people approve it. It allows nothing by itself.
  - id: second-look
    ask: transfer
    when: args.amount > 500
    approvers: { roles: [manager], expiresIn: 1h }

limits:
  - id: daily-total
    tools: transfer
    sum: args.amount
    max: 10000
    per: principal.id
    window: 24h

# toolwarden check runs these.
tests:
  - name: anyone may read
    tool: get_balance
    expect: allow

  - name: only tellers transfer
    tool: transfer
    args: { amount: 100 }
    expect: deny

  - name: a teller's day
    principal: { id: teller-1, roles: [teller] }
    steps:
      - { tool: transfer, args: { amount: 100 }, expect: allow }
      - { tool: transfer, args: { amount: -5 }, expect: deny, rule: positive-amounts }
      - tool: transfer
        args: { amount: 900 }
        expect: ask
        approve: [{ id: manager-1, roles: [manager] }]
`;

const NEXT_STEPS = `
Next:

1. Keep toolwarden.key out of version control, and give it to your app:

     export TOOLWARDEN_KEY="$(cat toolwarden.key)"

2. Guard a tool:

     import { createSigner, guard, loadPolicy } from "toolwarden";
     import { sqliteStore } from "toolwarden/sqlite";

     const gate = guard([await loadPolicy("policy.yaml")], {
       store: sqliteStore("warden.db"),
       signer: createSigner(process.env.TOOLWARDEN_KEY),
       identify: () => ({ principal: { id: "teller-1", roles: ["teller"] } }),
     });
     const transfer = gate.wrap(async ({ amount }) => \`sent \${amount}\`, { tool: "transfer" });
     console.log(await transfer({ amount: 250 }));

3. Check the record. An auditor needs only the store and toolwarden.pub:

     npx toolwarden audit verify --store warden.db --public-key toolwarden.pub`;

export function addInit(program: Command): void {
  program
    .command("init")
    .description("make a signing key and a starter policy; never overwrites a file")
    .argument("[folder]", "where to put them", ".")
    .option("--name <name>", "the log's name, such as example.com/payments", "toolwarden")
    .action(init);
}

async function init(folder: string, { name }: { name: string }): Promise<void> {
  const keyFile = join(folder, "toolwarden.key");
  const publicFile = join(folder, "toolwarden.pub");
  if (existsSync(publicFile) && !existsSync(keyFile)) {
    return refuse(
      `${publicFile} is there without its private key. Restore ${keyFile}, or move the public key away to make a new pair`,
    );
  }
  const privateKey = existsSync(keyFile)
    ? await readLines(keyFile)
    : `${generateKeyPair(name).privateKey}\n`;
  const { publicKey } = createSigner(privateKey);

  mkdirSync(folder, { recursive: true });
  create(keyFile, privateKey, "the signing key: keep it secret", 0o600);
  create(publicFile, `${publicKey}\n`, "the public key: give it to auditors");
  create(join(folder, "policy.yaml"), STARTER_POLICY, "the policy");
  say(NEXT_STEPS);
}

function create(path: string, text: string, purpose: string, mode?: number): void {
  try {
    writeFileSync(path, text, { flag: "wx", mode });
    say(`Created ${path} (${purpose})`);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    say(`Kept ${path}, which already exists`);
  }
}
