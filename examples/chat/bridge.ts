// Requests go out to a chat webhook, and votes come back from the chat's buttons.
import { createHmac, timingSafeEqual } from "node:crypto";
import {
  type Approval,
  describeApproval,
  type Gate,
  type Principal,
  VoteRefusedError,
} from "toolwarden";
import * as z from "zod";

const MAX_TEXT = 3000;
const MAX_AGE_MS = 5 * 60_000;

const click = z.object({
  user: z.string(),
  approval: z.string(),
  vote: z.enum(["approve", "reject"]),
  sentAt: z.number(),
});

/** For `onApproval`. Everyone in the channel reads the arguments, so give each tenant its own. */
export function postTo(webhook: string): (approval: Approval) => Promise<void> {
  return async (approval) => {
    const { id, status } = approval;
    const text = status === "pending" ? describeApproval(approval) : `Request ${id} is ${status}.`;
    // Nobody may approve what the chat would cut short.
    const message =
      text.length > MAX_TEXT
        ? { text: `Request ${id} is too long to show here. Open it in the console.` }
        : { text, buttonsFor: status === "pending" ? id : undefined };
    const reply = await fetch(webhook, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ ...message, markup: false }),
      signal: AbortSignal.timeout(5000),
    });
    if (!reply.ok) throw new Error(`The chat answered ${reply.status}`);
  };
}

export function sign(secret: string, body: string): string {
  return createHmac("sha256", secret).update(body).digest("hex");
}

/**
 * Takes the chat's signed callback. `lookUp` turns a chat account into the id and roles that the
 * company uses everywhere: under a second id, a person could vote twice, or on their own call.
 */
export function takeVotes(
  gate: Pick<Gate, "approvals">,
  secret: string,
  lookUp: (chatUser: string) => Principal | undefined,
): (request: Request) => Promise<Response> {
  return async (request) => {
    const body = await request.text();
    const given = Buffer.from(request.headers.get("x-signature") ?? "");
    const expected = Buffer.from(sign(secret, body));
    if (given.length !== expected.length || !timingSafeEqual(given, expected)) {
      return new Response("The signature is wrong", { status: 401 });
    }
    const { user, approval, vote, sentAt } = click.parse(JSON.parse(body));
    if (Date.now() - sentAt > MAX_AGE_MS)
      return new Response("The click is too old", { status: 401 });
    const approver = lookUp(user);
    if (!approver) return new Response("This account is not in the directory", { status: 403 });
    try {
      const { status } = await gate.approvals[vote](approval, { approver, via: "chat" });
      return new Response(`The request is ${status}`);
    } catch (error) {
      if (error instanceof VoteRefusedError) return new Response(error.message, { status: 403 });
      throw error;
    }
  };
}
