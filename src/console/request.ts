// One request: reading it, and voting on it.
import { Hono } from "hono";
import { describeApproval } from "../gate/approvals/text.ts";
import { VoteRefusedError } from "../gate/errors.ts";
import type { Gate } from "../gate/gate.ts";
import { MAX_COMMENT_LENGTH } from "../gate/remark.ts";
import type { AuditPages, Env, Page } from "./context.ts";
import { message, page } from "./layout.ts";
import { type Draft, liveParts, requestPage, type Seen } from "./request-page.ts";
import { field } from "./shield.ts";
import { warn } from "./warn.ts";

export function requests(gate: Gate, audit: AuditPages): Hono<Env> {
  const app = new Hono<Env>();

  async function look(c: Page): Promise<Seen | undefined> {
    const approver = c.var.viewer.person;
    const approval = await gate.approvals.get(c.req.param("id") ?? "", { approver });
    return approval?.standing && { approval, ...approval.standing };
  }

  async function show(c: Page, draft?: Draft, status?: 400 | 409 | 503): Promise<Response> {
    const standing = await look(c);
    if (!standing) return notYours(c);
    const { approval } = standing;
    const body = c.req.header("x-live")
      ? liveParts(c, standing)
      : requestPage(c, standing, await audit.before(c, approval), draft);
    return page(c, { title: `${approval.tool} for ${approval.principal.id}`, status }, body);
  }

  app.get("/:id", (c) => show(c));

  app.get("/:id/text", async (c) => {
    const standing = await look(c);
    return standing ? c.text(describeApproval(standing.approval)) : notYours(c);
  });

  app.post("/:id", async (c) => {
    const standing = await look(c);
    if (!standing) return notYours(c);
    const { id } = standing.approval;
    const vote = await field(c, "vote");
    const comment = (await field(c, "comment")).replaceAll("\r\n", "\n").trim();
    if (vote !== "approve" && vote !== "reject") {
      return show(c, { comment, fault: "Choose Approve or Reject." }, 400);
    }
    if (comment.length > MAX_COMMENT_LENGTH) {
      const fault = `Shorten the comment to ${MAX_COMMENT_LENGTH} characters.`;
      return show(c, { comment, fault }, 400);
    }
    const { person: approver, via } = c.var.viewer;
    const done = `${c.var.base}/requests/${id}#decision`;
    try {
      await gate.approvals[vote](id, { approver, via, comment: comment || undefined });
    } catch (error) {
      if (error instanceof VoteRefusedError) {
        // A double click sends the same vote twice.
        const own = (await look(c))?.approval.votes.find((each) => each.approver === approver.id);
        if (own?.vote === vote && (own.comment ?? "") === comment) return c.redirect(done, 303);
        return show(c, { comment, fault: `This vote was not recorded. ${error.message}.` }, 409);
      }
      warn("The console could not record a vote", error);
      const fault = "The store did not confirm your vote. If it is not listed here, try again.";
      return show(c, { comment, fault }, 503);
    }
    return c.redirect(done, 303);
  });

  return app;
}

/** The same for every cause, so that an id tells nothing. */
function notYours(c: Page): Response | Promise<Response> {
  const why = "There is no such request, or it is not yours to decide. Nobody decides their own.";
  return message(c, 404, "Nothing to decide here", why);
}
