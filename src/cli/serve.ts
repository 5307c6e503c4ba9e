import { once } from "node:events";
import { type Command, InvalidArgumentError, Option } from "commander";
import type { ConsoleOptions, OidcOptions, Person } from "../console/index.ts";
import { assertUsable, isLoopback } from "../console/options.ts";
import { HeadKeeper } from "../gate/head.ts";
import { CHECKPOINT_KEY } from "../gate/store.ts";
import { each, id, personOf } from "./flags.ts";
import { addGateFlags, type Keeping, usingGate } from "./open-gate.ts";
import { say } from "./output.ts";

interface ServeFlags
  extends Pick<ConsoleOptions, "origin" | "auditorRole" | "addressHeader" | "catalog"> {
  port: number;
  host: string;
  link?: string[];
  [oidcFlag: `oidc${string}`]: string | undefined;
}

const PORT = 4780;
const PERSON = "manager-1,role=manager,role=auditor,tenant=acme";
const OIDC_FLAGS = {
  "issuer <url>": "sign in through this OpenID provider; links are then off",
  "client-id <id>": "its secret is read from TOOLWARDEN_OIDC_CLIENT_SECRET",
  "id-claim <claim>": "the claim that holds the id which your app gives a principal",
  "roles-claim <claim>": 'the claim that holds roles (default: "roles")',
  "tenant-claim <claim>": "the claim that holds the tenant",
  "all-tenants-role <role>": "lets an auditor read every tenant's receipts",
  "attributes <claims>": "claims that a policy reads on approver, with commas between",
  "scope <scopes>": 'the scopes to ask for (default: "openid profile email")',
};

export function addServe(program: Command): void {
  const flag = (flags: string, description: string): Option => {
    const option = new Option(flags, description).argParser((value) => id(value));
    return option.env(`TOOLWARDEN_${option.name().toUpperCase().replaceAll("-", "_")}`);
  };

  const serving = addGateFlags(program.command("serve"), "write")
    .description("serve the console for approvers and auditors")
    .addOption(flag("--port <port>", "0 picks a free one").argParser(port).default(PORT))
    .addOption(flag("--host <address>", "where to listen").default("127.0.0.1"))
    .addOption(flag("--origin <url>", "the https address of the proxy in front"))
    .addOption(flag("--address-header <name>", "where that proxy names the client"))
    .addOption(flag("--auditor-role <role>", 'opens the audit pages (default: "auditor")'))
    .addOption(flag("--catalog <file>", "keeps the audit pages' index between starts"))
    .option("--link <person>", `print a one-time link, as for ${PERSON}; repeatable`, each)
    .action(serve);
  for (const [name, description] of Object.entries(OIDC_FLAGS)) {
    serving.addOption(flag(`--oidc-${name}`, description));
  }

  addGateFlags(program.command("link"), "write")
    .description("print a one-time link that signs a person in to a running console")
    .argument("<person>", `such as ${PERSON}`)
    .addOption(flag("--origin <url>", "the console's address").default(`http://127.0.0.1:${PORT}`))
    .option("--expires-in <duration>", 'at most "24h" (default: "15m")', id)
    .action(link);
}

async function serve(flags: ServeFlags, command: Command): Promise<void> {
  const { host, origin, auditorRole, addressHeader, catalog } = flags;
  const oidc = oidcOf(flags);
  const people = (flags.link ?? []).map(personFrom);
  if (oidc && people.length > 0) throw new Error("Links are off with OIDC. Leave --link out");
  if (!isLoopback(host) && !origin) {
    throw new Error(
      "Beyond loopback the console needs TLS. Put a proxy in front, and give its address as --origin",
    );
  }
  const { createConsole, createLink, listen } = await import("../console/index.ts");
  await usingGate(command, "write", async (_, keeping) => {
    await assertOwnLog(keeping);
    const secret = process.env.TOOLWARDEN_CONSOLE_SECRET;
    const settings = { oidc, origin, auditorRole, addressHeader, catalog, secret };
    const options = { ...keeping, ...settings };
    checkFlags(options);
    const app = createConsole(options);
    const server = await listen(app, flags).catch(async (cause: NodeJS.ErrnoException) => {
      await app.close();
      if (cause.code !== "EADDRINUSE") throw cause;
      throw new Error(`Port ${flags.port} is taken. Choose another with --port`, { cause });
    });
    const stopped = Promise.race([once(process, "SIGINT"), once(process, "SIGTERM")]);
    try {
      const url = origin ?? server.url;
      const lines = [`The console is at ${url}`];
      for (const person of people) {
        const address = await createLink({ signer: keeping.signer, url, person });
        lines.push("", `For ${person.id}, once, within 15 minutes:`, address);
      }
      if (!oidc && people.length === 0) {
        lines.push(
          `To sign someone in, run with the same store and key: toolwarden link manager-1,role=manager --origin ${url}`,
        );
      }
      say(...lines);
      await stopped;
    } finally {
      await server.close();
      await app.close();
    }
  });
}

async function link(
  who: string,
  { origin: url, expiresIn }: { origin: string; expiresIn?: string },
  command: Command,
): Promise<void> {
  const person = personFrom(who);
  const { createLink } = await import("../console/sign-in/link.ts");
  await usingGate(command, "write", async (_, keeping) => {
    await assertOwnLog(keeping);
    say(await createLink({ signer: keeping.signer, url, person, expiresIn }));
  });
}

/** Under another key, a console would call an honest log damaged, and a link would not work. */
async function assertOwnLog({ store, signer, trustedKeys }: Keeping): Promise<void> {
  const [note] = await store.get([CHECKPOINT_KEY]);
  if (note !== undefined) new HeadKeeper(signer, trustedKeys).signed(note);
}

/** The console's own checks, with each option named as it was given here. */
function checkFlags(options: ConsoleOptions): void {
  const flagOf = (name: string): string =>
    name.endsWith("ecret")
      ? `TOOLWARDEN_${name === "secret" ? "CONSOLE" : "OIDC_CLIENT"}_SECRET`
      : `--${name.replace(".", "-").replace(/[A-Z]/g, "-$&").toLowerCase()}`;
  try {
    assertUsable(options);
  } catch (cause) {
    throw new Error((cause as Error).message.replace(/^[\w.]+(?= must be)/, flagOf), { cause });
  }
}

/** Any one of the flags turns OIDC on, so that a half set-up fails instead of leaving links on. */
function oidcOf(flags: ServeFlags): OidcOptions | undefined {
  const given = Object.entries(flags).flatMap(([flag, value]) => {
    const name = /^oidc(.+)/.exec(flag)?.[1]?.replace(/^./, (first) => first.toLowerCase());
    return name ? [[name, name === "attributes" ? value.split(/\s*,\s*/) : value]] : [];
  });
  const clientSecret = process.env.TOOLWARDEN_OIDC_CLIENT_SECRET;
  return given.length > 0 || clientSecret
    ? { ...Object.fromEntries(given), clientSecret }
    : undefined;
}

function personFrom(text: string): Person {
  const [name = "", ...parts] = text.split(",").map((part) => part.trim());
  const take = (key: string): string[] =>
    parts.filter((part) => part.startsWith(`${key}=`)).map((part) => part.slice(key.length + 1));
  const [tenant, other] = take("tenant");
  if (
    !name ||
    name.includes("=") ||
    other !== undefined ||
    parts.some((part) => !/^(?!id=|roles=)[^=]+=./.test(part))
  ) {
    throw new Error(
      `Write a person as an id, then any roles, one tenant and attributes: ${PERSON}`,
    );
  }
  const attribute = parts.filter((part) => !/^(role|tenant)=/.test(part));
  return personOf({ id: name, tenant }, { role: take("role"), attribute });
}

function port(value: string): number {
  if (/^\d{1,5}$/.test(value) && Number(value) <= 65_535) return Number(value);
  throw new InvalidArgumentError("It must be a number from 0 to 65535.");
}
