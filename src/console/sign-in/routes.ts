// The pages of sign-in, and behind them the check that lets no stranger further.
import { randomUUID } from "node:crypto";
import { Hono } from "hono";
import { html } from "hono/html";
import { timingSafeEqual } from "hono/utils/buffer";
import { GuardError } from "../../gate/errors.ts";
import { parsePublicKey } from "../../log/keys.ts";
import type { Env, Html, Page, Person, Viewer } from "../context.ts";
import { message } from "../layout.ts";
import type { ConsoleOptions } from "../options.ts";
import { field, isReading, refuseForm } from "../shield.ts";
import { text } from "../text.ts";
import { warn } from "../warn.ts";
import { addressOf, Cookie, Secret } from "./cookies.ts";
import { openLink } from "./link.ts";
import { type Flow, Oidc } from "./oidc.ts";
import { checkPerson } from "./person.ts";
import { Attempts, SignInError, WINDOW_SECONDS } from "./refusal.ts";
import { Spent, type Ticket } from "./spent.ts";

type Answer = Response | Promise<Response>;

const SIGNED_IN_SECONDS = 8 * 3600;
const FLOW_SECONDS = 600;
const BAD_LINK = "This link is used, has expired, or is for another address. Ask for a new one.";
const BAD_FLOW = "The sign-in took too long, or was started in another browser or tab.";

export function signIn(options: ConsoleOptions): Hono<Env> {
  const { authenticate, oidc, auditorRole = "auditor" } = options;
  const via: Viewer["via"] = authenticate ? "host" : oidc ? "oidc" : "link";
  const secret = new Secret(options.secret);
  // Named by `via`, so that a link's cookie is worthless once links are off.
  const pass = new Cookie<Ticket & { person: Person }>(secret, via, SIGNED_IN_SECONDS);
  const spent = new Spent(options.store);
  const attempts = new Attempts(options.addressHeader);
  const app = new Hono<Env>();

  async function admit(c: Page, person: Person, next = "/"): Promise<Response> {
    await pass.set(c, { id: randomUUID(), expires: Date.now() + pass.seconds * 1000, person });
    return c.redirect(c.var.base + next, 303);
  }

  function refuse(c: Page, why: string): Answer {
    if (attempts.isSpent(c)) {
      c.header("retry-after", String(WINDOW_SECONDS));
      return message(c, 429, "Too many attempts", "Wait a minute, and try again.", html``);
    }
    attempts.fail(c);
    return message(c, 403, "You are not signed in", why, oidc ? button(c, "Try again") : html``);
  }

  if (via === "link") {
    const key = parsePublicKey(options.signer.publicKey);

    // Chat programs fetch a link to preview it, so only the button spends it.
    app.get("/sign-in", async (c) => {
      const token = c.req.query("link") ?? "";
      const link = openLink(token, key, addressOf(c));
      if (!link || (await spent.has(link))) return refuse(c, BAD_LINK);
      const { id, tenant } = link.person;
      const whom = html`This link is for <strong>${text(id)}</strong>${tenant && html` of ${text(tenant)}`}. It works once, and your votes are recorded under that name.`;
      const form = html`<form method="post" action="${c.var.base}/sign-in"><input type="hidden" name="link" value="${token}"><button class="primary">Sign in</button></form>`;
      return message(c, 200, "Sign in", whom, form);
    });

    app.post("/sign-in", async (c) => {
      const link = openLink(await field(c, "link"), key, addressOf(c));
      const isFresh = link && !(await spent.has(link)) && (await spent.spend(link));
      return isFresh ? admit(c, link.person) : refuse(c, BAD_LINK);
    });
  }

  if (oidc) {
    const provider = new Oidc(oidc);
    const pending = new Cookie<{ flow: Flow; next: string }>(secret, "flow", FLOW_SECONDS);
    const callback = (c: Page): string => `${addressOf(c)}/sign-in/callback`;

    app.get("/sign-in", async (c) => {
      const { url, flow } = await provider.start(callback(c));
      const next = c.req.query("next") ?? "";
      await pending.set(c, { flow, next: /^\/[a-z][\x21-\x7e]{0,1000}$/.test(next) ? next : "/" });
      return c.redirect(url.href, 303);
    });

    app.get("/sign-in/callback", async (c) => {
      const started = await pending.get(c);
      const isOurs = started && started.flow.expectedState === c.req.query("state");
      if (!isOurs || attempts.isSpent(c)) return refuse(c, BAD_FLOW);
      pending.clear(c);
      try {
        const url = new URL(callback(c) + new URL(c.req.url).search);
        return await admit(c, await provider.finish(url, started.flow), started.next);
      } catch (error) {
        if (error instanceof SignInError) return refuse(c, error.message);
        warn("A sign-in through the OpenID provider failed", error);
        return refuse(c, "Your company's sign-in service did not confirm who you are.");
      }
    });
  }

  /** With what the form token is tied to. */
  async function identify(c: Page): Promise<{ person: Person; holder: string } | undefined> {
    if (authenticate) {
      // Without the body, which the form still needs.
      const { url, method, headers } = c.req.raw;
      const found = await authenticate(new Request(url, { method, headers }));
      if (!found) return undefined;
      const person = vouchedFor(found);
      return { person, holder: JSON.stringify([person.id, person.tenant]) };
    }
    const held = await pass.get(c);
    return held && !(await spent.has(held)) ? { person: held.person, holder: held.id } : undefined;
  }

  app.use(async (c, next) => {
    const found = await identify(c);
    if (!found) return stranger(c, via);
    const { person, holder } = found;
    const token = secret.tokenFor(holder);
    c.set("viewer", {
      person,
      via,
      token,
      isAuditor: person.roles?.includes(auditorRole) ?? false,
    });
    const isOwnForm = isReading(c) || (await timingSafeEqual(token, await field(c, "token")));
    return isOwnForm ? next() : refuseForm(c);
  });

  app.post("/sign-out", async (c) => {
    const held = await pass.get(c);
    if (held) await spent.spend(held);
    pass.clear(c);
    return c.redirect(`${c.var.base}/`, 303);
  });

  return app;
}

/** As one of our own errors, whose message the server's log may quote. */
function vouchedFor(found: unknown): Person {
  try {
    return checkPerson("what authenticate() gives", found);
  } catch (cause) {
    throw new GuardError("identify", (cause as TypeError).message, { cause });
  }
}

function stranger(c: Page, via: Viewer["via"]): Answer {
  const { pathname, search } = new URL(c.req.url);
  const next = isReading(c) ? pathname.slice(c.var.base.length) + search : "/";
  const how = {
    oidc: "Use your company account to see what waits for you.",
    host: "Sign in to the application that this console is part of, then come back.",
    link: html`Open your one-time link. Whoever runs this console can make one with <code>toolwarden link</code>.`,
  };
  return message(c, 401, "Sign in", how[via], via === "oidc" ? button(c, "Sign in", next) : html``);
}

function button(c: Page, label: string, next = "/"): Html {
  return html`<a class="button primary" href="${c.var.base}/sign-in?next=${encodeURIComponent(next)}">${label}</a>`;
}
