import { html } from "hono/html";
import type { Standing } from "../gate/approvals/eligibility.ts";
import type { Approval, CastVote } from "../gate/approvals/view.ts";
import { MASK } from "../gate/details.ts";
import { MAX_COMMENT_LENGTH } from "../gate/remark.ts";
import type { ApprovalStatus } from "../log/tally.ts";
import type { Html, Page } from "./context.ts";
import { ago, badge, card, fields, moment, notice, type Tone, tokenField } from "./parts.ts";
import { pips, reasonOf, timeLeft } from "./progress.ts";
import { code, text } from "./text.ts";
import { value } from "./value.ts";

/** A request, and where the viewer stands with it. */
export type Seen = Standing & { approval: Approval };

/** A vote that was not taken, given back with what was typed. */
export interface Draft {
  comment: string;
  fault: string;
}

const STATES: Record<ApprovalStatus, [label: string, tone: Tone, meaning: string]> = {
  pending: ["Waiting", "warn", "The request waits for other approvers."],
  approved: ["Approved", "good", "The agent may now make this exact call, once."],
  used: ["Approved and used", "good", "The agent has made the call."],
  rejected: ["Rejected", "bad", "The call will not run."],
  withdrawn: ["Withdrawn", "plain", "The person who asked has taken the request back."],
  expired: ["Expired", "plain", "Time ran out, so the call will not run."],
};

const MASKED =
  "Some arguments are masked as secrets. The tool will get them, and you cannot check them. Reject the call if one should be readable.";

/** All that a refresh needs. */
export function liveParts(c: Page, standing: Seen): Html {
  return html`${state(c, standing.approval)}${tally(c, standing)}${buttons(standing)}`;
}

export function requestPage(c: Page, standing: Seen, before?: Html, draft?: Draft): Html {
  const { approval } = standing;
  const { id, tool, principal, types, args, facts, request } = approval;
  const here = `${c.var.base}/requests/${id}`;
  let isCut = false;
  const laid = (data: unknown, at: string): Html =>
    value(data, { at, types, whole: `${here}/text`, onCut: () => (isCut = true) });

  const { id: _, roles, ...attributes } = principal;
  const call = [
    card(
      "Arguments",
      approval.erased
        ? notice("plain", "The details of this call are erased.")
        : laid(args, "/args"),
    ),
    facts !== undefined &&
      card("Facts", [
        html`<p class="muted small">Looked up by your own systems, not written by the agent.</p>`,
        laid(facts, "/facts"),
      ]),
    card(
      "Who asks",
      fields({
        For: html`${text(principal.id)} ${roles?.map((role) => html`<span class="tag">${text(role)}</span> `)}`,
        "Their words": request && html`<div class="prose">${laid(request, "/request")}</div>`,
        "About them": Object.keys(attributes).length > 0 && laid(attributes, "/principal"),
        Tenant: approval.tenant && text(approval.tenant),
        Agent: approval.agent && text(approval.agent),
        Provider: approval.provider && text(approval.provider),
        Capability: approval.capability && text(approval.capability),
        Session: approval.session && text(approval.session),
        Opened: moment(approval.createdAt),
        Expires: moment(approval.expiresAt),
      }),
    ),
  ];
  // A model chooses names too, so it can have a value masked that is no secret.
  const hasMasked = JSON.stringify(args)?.includes(`"${MASK}"`);
  const warning = html`${
    isCut &&
    notice(
      "warn",
      html`This call is too large to show whole. <a href="${here}/text">Read all of it</a> before you decide.`,
    )
  }${hasMasked && notice("warn", MASKED)}`;
  const hasForm = standing.mayReject || !!draft?.comment;

  return html`<div class="heading">
      <a class="back small" href="${c.var.base}/">← Inbox</a>
      <h1>${text(tool)} <span class="muted">for</span> ${text(principal.id)}</h1>
      ${state(c, approval)}
    </div>
    ${draft && html`<div role="alert">${notice("bad", draft.fault)}</div>`}
    <div class="columns request">
      <div class="stack">${warning}${why(approval)}${call}${before}</div>
      <form id="decision" class="card decide" method="post" action="${here}" aria-label="Decision">
        <h2>Decision</h2>
        ${tally(c, standing)}
        ${hasForm && warning}
        ${
          hasForm &&
          html`<div><label for="comment">Comment <span class="muted">(optional)</span></label>
          <textarea id="comment" name="comment" rows="3" maxlength="${MAX_COMMENT_LENGTH}">${draft?.comment}</textarea></div>`
        }
        ${tokenField(c)}${buttons(standing)}
        ${standing.hasVoted && html`<a class="button" href="${c.var.base}/">Back to the inbox</a>`}
      </form>
    </div>
    <p class="muted small">Request ${code(id)} · <a href="${here}/text">As&nbsp;plain&nbsp;text</a></p>`;
}

function why({ terms }: Approval): Html | false {
  const reasons = terms.map((each) => {
    const source = each.rule ? html`Rule ${code(each.rule)}` : html`Guard ${code(each.guard)}`;
    return html`<div class="why"><p>${text(reasonOf(each) ?? "No reason was given")}</p><p class="muted small">${source}</p></div>`;
  });
  return terms.length > 0 && card("Why it needs approval", reasons);
}

function state(c: Page, approval: Approval): Html {
  const [label, tone] = STATES[approval.status];
  const isOpen = approval.status === "pending" || approval.status === "approved";
  return html`<div class="row"><span id="state" role="status" data-live>${badge(label, tone)}</span>
    <span id="clock" class="row" data-live>${isOpen && timeLeft(approval, c.var.now)}
    <span class="muted small">Opened ${ago(approval.createdAt, c.var.now)}</span></span></div>`;
}

function tally(c: Page, { approval, hasVoted, mayApprove }: Seen): Html {
  const [, tone, meaning] = STATES[approval.status];
  const needs = approval.terms.map((terms) => {
    const { roles, when, anyTenant, rule } = terms;
    return html`<li>${pips(terms)}<p class="muted small">${approval.terms.length > 1 && rule && html`${code(rule)}: `}${
      roles ? html`Needs the role ${text(roles.join(" or "))}` : "Anyone but the person who asks"
    }${anyTenant && ", of any tenant"}${when && html`, when ${code(when)}`}</p></li>`;
  });
  const isWaiting = approval.status === "pending";
  return html`<div id="tally" class="stack" data-live>
    ${!mayApprove && notice(isWaiting ? "plain" : tone, `${hasVoted ? "Your vote is recorded. " : ""}${meaning}`)}
    <ul class="stack">${needs}</ul>
    ${approval.votes.length > 0 && html`<ul class="votes">${approval.votes.map((each) => vote(c, each))}</ul>`}
  </div>`;
}

function vote(c: Page, { approver, vote, time, via, comment }: CastVote): Html {
  return html`<li><p><strong>${text(approver)}</strong> ${vote === "approve" ? "approved" : "rejected"}</p>
    <p class="muted small">${ago(time, c.var.now)}${via && html` · via ${text(via)}`}</p>
    ${comment && html`<p class="comment">${text(comment)}</p>`}</li>`;
}

function buttons({ mayApprove, mayReject }: Seen): Html {
  return html`<div id="buttons" class="buttons" data-live>${
    mayReject && html`<button id="reject" class="danger" name="vote" value="reject">Reject</button>`
  }${mayApprove && html`<button id="approve" class="primary" name="vote" value="approve">Approve</button>`}</div>`;
}
