import { type Command, Option } from "commander";
import { describeApproval, progressOf } from "../gate/approvals/text.ts";
import type { Approval } from "../gate/approvals/view.ts";
import type { Principal } from "../gate/call.ts";
import { VoteRefusedError } from "../gate/errors.ts";
import { type ApprovalStatus, STATUSES } from "../log/tally.ts";
import { addPersonFlags, id, type PersonFlags, personOf, text } from "./flags.ts";
import { jsonOption } from "./inputs.ts";
import { type Access, addGateFlags, usingGate } from "./open-gate.ts";
import { refuse, say, sayJson, table } from "./output.ts";

interface Flags extends PersonFlags {
  approver?: string;
  tenant?: string;
  comment?: string;
  status?: ApprovalStatus | "all";
  json?: boolean;
}

export function addApprovals(program: Command): void {
  const approvals = program.command("approvals").description("read requests, and vote on them");
  const add = (usage: string, description: string, access: Access): Command =>
    addGateFlags(approvals.command(usage).description(description), access).addOption(jsonOption());
  const addApprover = (command: Command, approver: Option): Command =>
    addPersonFlags(command.addOption(approver.argParser(id))).option(
      "--tenant <id>",
      "the approver's tenant",
      id,
    );

  addApprover(
    add("list", "list requests", "read"),
    new Option("--approver <id>", "only those on which this person's vote would count"),
  )
    .addOption(new Option("--status <status>").choices([...STATUSES, "all"]).default("pending"))
    .action(list);

  add("show <id>", "show a request with its exact arguments", "read").action(show);

  for (const vote of ["approve", "reject"] as const) {
    addApprover(
      add(`${vote} <id>`, `${vote} a request, in the name of an approver`, "write"),
      new Option("--approver <id>", "who votes; you vouch for it").makeOptionMandatory(),
    )
      .option("--comment <text>", "kept with the vote", text)
      .action((request: string, flags: Flags, command: Command) =>
        cast(vote, request, flags, command),
      );
  }
}

async function list(flags: Flags, command: Command): Promise<void> {
  const status = flags.status === "all" ? undefined : flags.status;
  const isFiltered = flags.approver ?? flags.tenant ?? flags.role ?? flags.attribute;
  const filter = isFiltered ? { status, approver: approverOf(flags) } : { status };
  const found = await usingGate(command, "read", (gate) => gate.approvals.list(filter));
  if (flags.json) sayJson(found);
  else if (found.length > 0) say(listApprovals(found).join("\n"));
  else say(status ? `No request is ${status}.` : "There are no requests.");
}

function listApprovals(approvals: Approval[]): string[] {
  return table([
    ["ID", "STATUS", "TOOL", "PRINCIPAL", "TENANT", "VOTES", "EXPIRES"],
    ...approvals.map((each) => {
      const { id, status, tool, principal, tenant = "", expiresAt } = each;
      return [id, status, tool, principal.id, tenant, progressOf(each), expiresAt];
    }),
  ]);
}

async function show(request: string, flags: Flags, command: Command): Promise<void> {
  const approval = await usingGate(command, "read", (gate) => gate.approvals.get(request));
  if (!approval) refuse("There is no such request. Check the id and the store");
  else if (flags.json) sayJson(approval);
  else say(describeApproval(approval));
}

async function cast(
  vote: "approve" | "reject",
  request: string,
  flags: Flags,
  command: Command,
): Promise<void> {
  const ballot = { approver: approverOf(flags), comment: flags.comment, via: "cli" };
  let approval: Approval;
  try {
    approval = await usingGate(command, "write", (gate) => gate.approvals[vote](request, ballot));
  } catch (error) {
    if (error instanceof VoteRefusedError) return refuse(error.message);
    throw error;
  }
  if (flags.json) return sayJson(approval);
  const progress = approval.status === "pending" ? `, with ${progressOf(approval)} votes` : "";
  say(`The vote is recorded. The request is ${approval.status}${progress}.`);
}

function approverOf(flags: Flags): Principal {
  if (!flags.approver)
    throw new Error("--role, --tenant and --attribute describe an approver. Give --approver too");
  return personOf({ id: flags.approver, tenant: flags.tenant }, flags);
}
