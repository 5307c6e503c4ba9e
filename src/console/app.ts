import { Hono } from "hono";
import { deny } from "../gate/verdict.ts";
import { guard } from "../guard.ts";
import { auditPages } from "./audit-pages.ts";
import type { Env } from "./context.ts";
import { message } from "./layout.ts";
import { assertUsable, type ConsoleOptions } from "./options.ts";
import { STYLE } from "./style.ts";

export interface Console {
  fetch(request: Request): Promise<Response>;
  /** Waits for what is under way. The store stays open. */
  close(): Promise<void>;
}

export function createConsole(options: ConsoleOptions): Console {
  assertUsable(options);
  const {
    store,
    signer,
    trustedKeys = [],
    onApproval,
    basePath = "",
    auditorRole = "auditor",
  } = options;
  const gate = guard([{ name: "console", check: () => deny("This gate runs no tools") }], {
    store,
    signer,
    trustedKeys,
    onApproval,
  });
  const audit = auditPages({ store, gate, publicKeys: [signer.publicKey, ...trustedKeys] });
  const app = new Hono<Env>({ strict: false }).basePath(basePath);
  app.get("/assets/console.css", (c) =>
    c.body(STYLE + audit.css, 200, { "content-type": "text/css; charset=utf-8" }),
  );
  app.use(async (c, next) => {
    c.set("base", basePath);
    c.set("now", await store.now());
    const person = await options.authenticate?.(c.req.raw);
    if (!person) return message(c, 401, "Sign in", "You are not signed in.");
    c.set("viewer", {
      person,
      via: "host",
      isAuditor: !!person.roles?.includes(auditorRole),
      token: "",
    });
    return next();
  });
  app.use("/audit/*", async (c, next) =>
    c.var.viewer.isAuditor
      ? next()
      : message(c, 403, "For auditors", "These pages need the auditor's role."),
  );
  app.route("/audit", audit.routes);
  return {
    fetch: async (request) => app.fetch(request),
    async close() {
      await audit.close?.();
      await gate.flush();
    },
  };
}
