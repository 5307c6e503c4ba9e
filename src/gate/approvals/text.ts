// A request as a person reads it. Nothing is shortened, and no value can start a line of its own.
import { printable, table } from "../plain-text.ts";
import type { Approval } from "./view.ts";

export function progressOf({ terms }: Approval): string {
  return terms.map(({ votes, quorum }) => `${votes} of ${quorum}`).join(" and ");
}

/** Plain text, with invisible characters spelt out. Post it where markup is not interpreted. */
export function describeApproval(approval: Approval): string {
  const { id, ...attributes } = approval.principal;
  const fields = {
    Request: approval.id,
    Status: approval.status,
    Tool: approval.tool,
    Provider: approval.provider,
    Capability: approval.capability,
    Principal: Object.keys(attributes).length > 0 ? `${id} ${JSON.stringify(attributes)}` : id,
    Tenant: approval.tenant,
    Agent: approval.agent,
    Session: approval.session,
    "Asked for": JSON.stringify(approval.request),
    Reason: approval.reason,
    Opened: approval.createdAt,
    Expires: approval.expiresAt,
  };
  const votes = approval.votes.map(({ time, vote, approver, via, comment }) => [
    ...[time, vote, approver, via ? `via ${via}` : ""],
    JSON.stringify(comment) ?? "",
  ]);
  const args = approval.erased ? ["Erased, so nobody can vote on it"] : laidOut(approval.args);
  const types = Object.entries(approval.types ?? {}).map(([pointer, type]) => [pointer, type]);
  const reasons = approval.terms.flatMap(({ reason }) =>
    reason && !approval.reason?.includes(reason) ? [[reason]] : [],
  );
  const lines = [
    ...table(Object.entries(fields).flatMap(([name, value]) => (value ? [[name, value]] : []))),
    ...section("Arguments", args),
    ...section("Facts", laidOut(approval.facts)),
    ...section("Not text", table(types)),
    ...section("Why", table(reasons)),
    ...section("Needs", table(approval.terms.map(needs))),
    ...section("Votes", table(votes)),
  ];
  return printable(lines.join("\n"));
}

function needs(terms: Approval["terms"][number]): string[] {
  const { rule, guard, votes, quorum, roles, when, anyTenant } = terms;
  const who = [
    roles ? `the role ${roles.join(" or ")}` : "anyone but the principal",
    anyTenant && "of any tenant",
    when && `when ${when}`,
  ];
  return [rule ?? guard, `${votes} of ${quorum}`, who.filter(Boolean).join(", ")];
}

/** As JSON, which tells 5 from "5" and keeps a line break inside its quotes. */
function laidOut(value: unknown): string[] {
  return JSON.stringify(value, null, 2)?.split("\n") ?? [];
}

function section(title: string, lines: string[]): string[] {
  return lines.length === 0 ? [] : ["", title, lines.map((line) => `  ${line}`).join("\n")];
}

/** What the model is told of a request that ended without an approval. */
export function refusalText({ status, votes }: Approval): string | undefined {
  const comment = votes.find(({ vote }) => vote === "reject")?.comment;
  const why = {
    rejected: `An approver rejected it${comment ? `, and wrote ${JSON.stringify(comment)}` : ""}`,
    expired: "Its request for approval expired",
    withdrawn: "Its request for approval was withdrawn",
  }[status as string];
  return why && `The tool did not run. ${why}. Do not retry it or work around it; tell the user.`;
}
