import { policy } from "toolwarden";
import { createConsole, createLink } from "toolwarden/console";
import { onTestFinished } from "vitest";
import { durable, failureOf, signer } from "../support/gate.ts";

export const LOCAL = "http://127.0.0.1:4780";
export const manager = (n, more = {}) => ({ id: `manager-${n}`, roles: ["manager"], ...more });

export const rules = policy({
  version: 1,
  rules: [
    { id: "tellers", allow: "transfer" },
    {
      id: "four-eyes",
      ask: "transfer",
      approvers: { roles: ["manager"], quorum: 2 },
      reason: "Two managers must agree",
    },
  ],
});

/** An app's gate, whose every transfer needs two managers. */
export function bank(options = {}) {
  const app = durable([rules], { identify: (identity) => identity, ...options });
  const transfer = app.gate.wrap(() => "paid", { tool: "transfer" });
  const ask = async (args = { amount: 1500 }, identity = {}) =>
    (await failureOf(transfer(args, { principal: { id: "teller-1" }, ...identity }))).approval.id;
  return { ...app, ask };
}

export function open(store, options = {}) {
  const app = createConsole({ store, signer, ...options });
  onTestFinished(() => app.close());
  return app;
}

/** Keeps cookies, and posts forms with the page's token, as a browser does. */
export function visitor(app, origin = LOCAL, own = {}) {
  const jar = new Map();
  let token = "";
  async function send(path, { headers, ...init } = {}) {
    const cookie = [...jar].map((pair) => pair.join("=")).join("; ");
    const request = new Request(new URL(path, origin), {
      ...init,
      headers: { cookie, ...own, ...headers },
    });
    const response = await app.fetch(request);
    for (const line of response.headers.getSetCookie()) jar.set(...line.split(";")[0].split("="));
    const body = await response.text();
    token = /name="token" value="([^"]+)"/.exec(body)?.[1] ?? token;
    return { status: response.status, headers: response.headers, body };
  }
  const post = (path, fields = {}, headers = { origin }) =>
    send(path, { method: "POST", headers, body: new URLSearchParams({ token, ...fields }) });
  const spend = (link) => post("/sign-in", { link: new URL(link).searchParams.get("link") });
  return { get: send, post, spend, jar };
}

export async function signedIn(app, person, url = LOCAL) {
  const guest = visitor(app, url);
  await guest.spend(await createLink({ signer, url, person }));
  await guest.get("/");
  return guest;
}
