import { html } from "hono/html";
import type { FacetName } from "../../audit/filter.ts";
import { prove, UnprovableError } from "../../audit/prove.ts";
import type { Step } from "../../audit/story.ts";
import { type DecisionReceipt, isoTime, type VerdictRecord } from "../../log/receipt.ts";
import { Tally } from "../../log/tally.ts";
import type { Html, Page } from "../context.ts";
import { message, page } from "../layout.ts";
import { card, fields, moment, notice } from "../parts.ts";
import { code, count, text } from "../text.ts";
import { value } from "../value.ts";
import { type Found, findStory, MAX_RETRIES, unproven } from "./find.ts";
import type { Keeper } from "./keeper.ts";
import { eventBadge, haltScope, joined, listPath, number, storyPath, warnings } from "./parts.ts";

const TITLES = { halt: "A halt", resume: "A halt is lifted", erasure: "An erasure" };
const VERBS = {
  allow: "allowed it",
  ask: "asked for approval",
  deny: "denied it",
  error: "failed",
};
const ENDS = {
  ran: "The tool ran and returned.",
  failed: "The tool started, and threw an error.",
  "not-started": "The tool never started. Its charges and its approval were given back.",
};
const MAX_ERASED = 50;

export async function storyPage(c: Page, keeper: Keeper, name: string): Promise<Response> {
  const footing = await keeper.footing();
  const story = await findStory(keeper, c.var.viewer, name);
  if (!story) return absent(c, footing.behind);
  const doubted = await unproven(keeper, story.steps);
  const isBroken =
    doubted.size > 0 || story.hasGap || story.steps.some(({ state }) => state === "altered");
  if (isBroken) keeper.doubt();
  const { request, subject } = story;
  const { receipt } = request ?? subject;
  const title = "tool" in receipt ? receipt.tool : TITLES[receipt.kind as keyof typeof TITLES];

  const seal = isBroken
    ? html`<div class="alarm" role="alert"><strong>This record is not what was signed</strong>
          <p>${story.hasGap ? "A step is missing from the store." : "The steps that are marked were changed or added in the store."} Do not rely on it.</p></div>`
    : notice(
        "good",
        `✓ ${story.steps.length === 1 ? "This receipt is" : `All ${story.steps.length} receipts are`} in the signed log, checked just now.`,
      );
  const steps = story.steps.map((step) =>
    stepItem(c, step, step === request, doubted.has(step.index)),
  );
  const last = footing.behind === 0 && ending(story, c.var.now);
  return page(
    c,
    { title, tab: "audit" },
    html`<div class="heading"><a class="small" href="${listPath(c)}">← Audit</a>
      <div class="row"><h1>${request ? code(title) : text(title)}</h1>${request && eventBadge((story.use ?? request).receipt)}</div>
      <p class="muted">${"principal" in receipt && html`For ${text(receipt.principal)} · `}${moment(receipt.time)}</p></div>
    ${warnings(c, footing)}${seal}
    <div class="columns"><div class="stack">
      ${card(
        "What happened",
        html`<ol class="steps">${steps}${last && html`<li class="open"><p>${last}</p></li>`}</ol>
        ${story.isCut && notice("plain", `The call came again more often than is shown. These are its latest ${MAX_RETRIES} repeats.`)}`,
      )}
      ${request && details(c, request)}
    </div><div class="stack">${request && about(c, request.receipt)}${proofCard(c, subject)}</div></div>`,
  );
}

export async function proofFile(c: Page, keeper: Keeper, name: string): Promise<Response> {
  const { behind } = await keeper.footing();
  const story = await findStory(keeper, c.var.viewer, name);
  if (!story) return absent(c, behind);
  const { index } = story.subject;
  try {
    if ((await unproven(keeper, [story.subject])).size > 0) {
      throw new UnprovableError(index, "the signed checkpoint does not vouch for it");
    }
    const file = await prove(keeper.store, index, { details: c.req.query("details") === "1" });
    return c.body(`${JSON.stringify(file, null, 2)}\n`, 200, {
      "content-type": "application/json",
      "content-disposition": `attachment; filename="receipt-${index}.proof.json"`,
    });
  } catch (error) {
    if (!(error instanceof UnprovableError)) throw error;
    return message(c, 409, "There is no proof", `${error.message}.`, back(c));
  }
}

function back(c: Page): Html {
  return html`<a class="button" href="${listPath(c)}">Go to the audit</a>`;
}

function absent(c: Page, behind: number): Response | Promise<Response> {
  const hint =
    behind > 0
      ? "The index is behind the log, so try again shortly."
      : "Check the number, the store and the tenant.";
  return message(c, 404, "No such receipt", hint, back(c));
}

/** What the log leaves unsaid. */
function ending({ use, outcome, request, steps }: Found, now: number): string | undefined {
  if (use && !outcome)
    return "No outcome is recorded. The call may still be running, or its process ended first.";
  if (!request?.receipt.request) return undefined;
  const tally = new Tally(request.receipt);
  for (const { receipt } of steps) tally.add(receipt);
  const until = `${isoTime(tally.expires).slice(0, 16).replace("T", " ")} UTC`;
  const endings: Record<string, string> = {
    pending: `It waits for votes until ${until}.`,
    approved: `It is approved, and may run once until ${until}.`,
    expired: `The request expired unused at ${until}.`,
    rejected: "The request was rejected, and the tool did not run.",
  };
  return endings[tally.status(now)];
}

function stepItem(c: Page, step: Step, isFirst: boolean, isDoubted: boolean): Html {
  const { index, receipt, details, state } = step;
  // A later call repeats the request's reason, unless it was denied.
  const hasReason = receipt.kind === "decision" && (isFirst || receipt.effect === "deny");
  const remark = hasReason ? details?.reason : details?.comment;
  return html`<li><div class="row">${eventBadge(receipt)}<span class="muted small">${moment(receipt.time)}</span>
      ${isDoubted && html`<span class="tag bad">not in the signed log</span>`}
      ${state === "altered" && html`<span class="tag bad">details changed</span>`}
      ${state === "erased" && html`<span class="tag">details erased</span>`}
      <a class="small proof" href="${storyPath(c, index)}/proof">Proof<span> of #${index}</span></a></div>
    ${telling(c, step, isFirst)}${remark && html`<blockquote>${text(remark)}</blockquote>`}</li>`;
}

function telling(c: Page, { receipt }: Step, isFirst: boolean): Html {
  const via = "via" in receipt && html`, signed in by ${code(receipt.via)}`;
  switch (receipt.kind) {
    case "decision": {
      if (!isFirst && receipt.effect === "allow")
        return html`<p>The call came again, and used the approval.</p>`;
      if (!isFirst) return html`<p>The call came again.</p>`;
      const needs = receipt.request?.quorums.map((quorum) => count(quorum, "vote")).join(" and ");
      return html`${receipt.verdicts.map((verdict) => verdictLine(c, verdict))}
        ${receipt.failure && html`<p>It was stopped at: ${text(receipt.failure)}.</p>`}${needs && html`<p>The request needs ${needs}.</p>`}`;
    }
    case "vote":
      return html`<p><b>${text(receipt.approver)}</b> ${receipt.vote === "approve" ? "approved" : "rejected"}${via}.</p>`;
    case "outcome":
      return html`<p>${ENDS[receipt.status]}${receipt.code && html` Code: ${code(receipt.code)}.`}${
        receipt.reference && html` Reference: ${link(c, "reference", receipt.reference)}`
      }</p>`;
    case "withdrawal":
      return html`<p>The request was withdrawn.</p>`;
    case "erasure": {
      const { erased } = receipt;
      const rest =
        erased.length > MAX_ERASED &&
        `, and ${number(erased.length - MAX_ERASED)} more that its proof lists`;
      return html`<p>The details of ${count(erased.length, "receipt")} were erased: ${joined(
        erased
          .slice(0, MAX_ERASED)
          .map((index) => html`<a href="${storyPath(c, index)}">#${index}</a>`),
      )}${rest}.</p>`;
    }
    default:
      return html`<p>${haltScope(receipt.scope)}: ${receipt.kind === "halt" ? "stopped" : "let through again"}${
        receipt.by && html` by <b>${text(receipt.by)}</b>`
      }${via}.</p>`;
  }
}

function verdictLine(
  c: Page,
  { guard, effect, rules, limits, shadow, evidence }: VerdictRecord,
): Html {
  const named = rules?.map((rule) =>
    guard === "halt" ? html`<a href="${storyPath(c, rule)}">this order</a>` : link(c, "rule", rule),
  );
  const shown = Object.entries(evidence ?? {}).map(([name, id]) => html`${text(name)} ${code(id)}`);
  return html`<p><b>${text(guard)}</b> ${shadow ? `is not enforced, and would have ${VERBS[shadow]}` : VERBS[effect]}${
    named && html` under ${joined(named)}`
  }.${limits && html` It counts towards ${joined(limits.map(code))}.`}${shown.length > 0 && html` Evidence: ${joined(shown)}.`}</p>`;
}

function link(c: Page, name: FacetName, id: string | undefined): Html | undefined {
  return id === undefined
    ? undefined
    : html`<a href="${listPath(c, { [name]: id })}">${code(id)}</a>`;
}

function details(c: Page, { index, details: kept, state }: Step): Html {
  if (!kept) {
    const why =
      state === "altered"
        ? "They differ from the ones that were signed, so they are not shown."
        : "They are no longer in the store. The receipt and its proof stand without them.";
    return card("Arguments", html`<p class="muted">${why}</p>`);
  }
  const options = { types: kept.types, whole: `${storyPath(c, index)}/proof?details=1` };
  const part = (title: string, key: "args" | "facts" | "principal"): Html | false =>
    kept[key] !== undefined && card(title, value(kept[key], { ...options, at: `/${key}` }));
  return html`${kept.request && card("What the principal asked for", html`<blockquote class="said">${text(kept.request)}</blockquote>`)}
    ${part("Arguments", "args")}${part("Facts", "facts")}${part("Principal", "principal")}`;
}

function about(c: Page, receipt: DecisionReceipt): Html {
  const policies = [...new Set(receipt.verdicts.flatMap(({ policy }) => policy ?? []))];
  return card(
    "The call",
    fields({
      Tool: link(c, "tool", receipt.tool),
      Principal: link(c, "principal", receipt.principal),
      Tenant: link(c, "tenant", receipt.tenant),
      Agent: link(c, "agent", receipt.agent),
      Session: link(c, "session", receipt.session),
      Provider: receipt.provider && code(receipt.provider),
      Capability: receipt.capability && code(receipt.capability),
      Approval: receipt.approval && code(receipt.approval),
      Policy: policies.length > 0 && joined(policies.map(code)),
    }),
  );
}

function proofCard(c: Page, { index, receipt, state }: Step): Html {
  const path = `${storyPath(c, index)}/proof`;
  return card(
    `Proof of receipt #${index}`,
    html`<p class="muted small">${code(receipt.id)}</p>
    <div class="row downloads"><a class="button primary" href="${path}">Download proof</a>${
      state === "kept" && html`<a class="button" href="${path}?details=1">With details</a>`
    }</div>
    <p class="muted small">Anyone can check it offline with the public key:</p>
    <p class="command"><code>toolwarden audit verify receipt-${index}.proof.json --public-key KEY</code></p>`,
  );
}
