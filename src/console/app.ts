import { Hono } from "hono";
import { deny } from "../gate/verdict.ts";
import { guard } from "../guard.ts";
import { assets } from "./assets.ts";
import { auditPages } from "./audit/index.ts";
import type { Env } from "./context.ts";
import { inbox } from "./inbox.ts";
import { message } from "./layout.ts";
import { assertUsable, type ConsoleOptions } from "./options.ts";
import { requests } from "./request.ts";
import { shield } from "./shield.ts";
import { signIn } from "./sign-in/routes.ts";
import { warn } from "./warn.ts";

export interface Console {
  /** `bindings` is what @hono/node-server passes, from which the client's address is read. */
  fetch(request: Request, bindings?: unknown): Promise<Response>;
  /** Waits for what is under way. The store stays open. */
  close(): Promise<void>;
}

/** The pages for approvers and auditors, as a fetch handler. */
export function createConsole(options: ConsoleOptions): Console {
  assertUsable(options);
  const { store, signer, trustedKeys = [], onApproval, basePath = "" } = options;
  const gate = guard([{ name: "console", check: () => deny("This gate runs no tools") }], {
    store,
    signer,
    trustedKeys,
    onApproval,
  });
  const publicKeys = [signer.publicKey, ...trustedKeys];
  const audit = auditPages({ store, gate, publicKeys, catalog: options.catalog });
  const app = new Hono<Env>({ strict: false }).basePath(basePath);

  // The order is the protection: nothing below signIn is reached by a stranger.
  app.use(...shield(options));
  app.route("/assets", assets(audit.css));
  app.route("/", signIn(options));
  app.use(async (c, next) => {
    c.set("now", await store.now());
    await next();
  });
  app.get("/", (c) => inbox(c, gate));
  app.route("/requests", requests(gate, audit));
  app.use("/audit/*", async (c, next) =>
    c.var.viewer.isAuditor
      ? next()
      : message(c, 403, "For auditors", "These pages need the auditor's role."),
  );
  app.route("/audit", audit.routes);
  app.all("*", (c) => message(c, 404, "No such page", "Check the address."));
  app.onError((error, c) => {
    warn("The console could not answer a request", error);
    const why = "The store or the sign-in service may be away. The server's log has the cause.";
    return message(c, 500, "Something went wrong", why);
  });

  return {
    fetch: async (request, bindings) => app.fetch(request, bindings as object | undefined),
    async close() {
      await audit.close?.();
      await gate.flush();
    },
  };
}
