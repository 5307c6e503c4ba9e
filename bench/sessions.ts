import { guard, type Identity, policy } from "toolwarden";
import { sqliteStore } from "toolwarden/sqlite";
import { compare, expectSame, heading, row, type Side, scratchFile } from "./measure.ts";
import { signer } from "./workload.ts";

const CALLS = 10_000;
const TURNS = 1000;

const rules = policy({
  version: 1,
  labels: { confidential: "read_file" },
  trust: [{ from: "find", values: "result.email" }],
  rules: [
    { id: "all", allow: "*" },
    {
      id: "checked",
      deny: "send",
      when: '!trusted(args.to) || session.has("confidential") || session.count("send") >= 100000',
    },
  ],
});

export async function sessions(): Promise<void> {
  heading(`A session of ${CALLS.toLocaleString("en-US")} calls, each with a trusted value`);
  const [fresh, long] = [openDesk(), openDesk()];
  const who = (session: string): Identity => ({ principal: { id: "teller-1" }, session });
  for (let i = 0; i < CALLS; i++) await long.find({ to: `${i}@example.com` }, who("long"));

  let turn = 0;
  const side =
    (desk: Desk, tool: "find" | "send"): Side =>
    async () => {
      const identity = who(desk === long ? "long" : `new-${turn}`);
      const to = `new-${turn++}@example.com`;
      if (tool === "send") await desk.find({ to }, identity);
      await desk.gate.flush();
      return async () => {
        expectSame("The result", (await desk[tool]({ to }, identity)).email, to);
        await desk.gate.flush();
      };
    };
  row("", "new session", "long session", "");
  await compare("a call that reads the session", TURNS, [side(fresh, "send"), side(long, "send")]);
  await compare("a call whose result vouches", TURNS, [side(fresh, "find"), side(long, "find")]);
  await Promise.all([fresh.gate.close(), long.gate.close()]);
}

type Desk = ReturnType<typeof openDesk>;

function openDesk() {
  const store = sqliteStore(scratchFile());
  const gate = guard<Identity>([rules], { store, signer, identify: (identity) => identity });
  const execute = ({ to }: { to: string }, _: Identity): { email: string } => ({ email: to });
  return {
    gate,
    find: gate.wrap(execute, { tool: "find" }),
    send: gate.wrap(execute, { tool: "send" }),
  };
}
