import { policy } from "toolwarden";
import { durable } from "../support/gate.ts";

export const ALL = { id: "all", allow: "*" };
export const TRUST = [{ from: "contacts", values: "result.map(c, c.email)" }];
export const WHO = { principal: { id: "teller-1" }, tenant: "north", session: "s1" };
export const asking = (when, more = {}) => ({
  version: 1,
  trust: TRUST,
  labels: { untrusted: ["read_*"] },
  rules: [ALL, { id: "check", ask: "send", when }],
  ...more,
});
export const contacts = (...emails) => emails.map((email) => ({ email }));

/** A gate on SQLite whose tools return, or throw, what they are told to. */
export function desk(document, options = {}, path = undefined) {
  const opened = durable([policy(document)], { identify: (who) => who, ...options }, path);
  const execute = (_, { result }) => (result instanceof Error ? Promise.reject(result) : result);
  const run = (tool, args = {}, { schema, ...who } = {}) =>
    opened.gate.wrap(execute, { tool, schema })(args, { ...WHO, ...who });
  const effect = (...call) =>
    run(...call).then(
      () => "allow",
      (error) => error.decision?.effect ?? error.message,
    );
  const learn = (...emails) => run("contacts", {}, { result: contacts(...emails) });
  return { ...opened, run, effect, learn, send: (to, who) => effect("send", { to }, who) };
}
