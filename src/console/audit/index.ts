// The auditor's part of the console.
import { Hono } from "hono";
import type { AuditPages, Env, Services } from "../context.ts";
import { sessionBefore } from "./before.ts";
import { Keeper } from "./keeper.ts";
import { listPage } from "./list.ts";
import { overviewPage } from "./overview.ts";
import { proofFile, storyPage } from "./story.ts";
import { AUDIT_STYLE } from "./style.ts";

export function auditPages(services: Services): AuditPages {
  const keeper = new Keeper(services);
  const routes = new Hono<Env>()
    .get("/", (c) => listPage(c, keeper))
    .get("/overview", (c) => overviewPage(c, keeper, services.gate))
    .get("/receipts/:name", (c) => storyPage(c, keeper, c.req.param("name")))
    .get("/receipts/:name/proof", (c) => proofFile(c, keeper, c.req.param("name")))
    .post("/verify", (c) => {
      keeper.verify();
      return c.redirect(`${c.var.base}/audit/overview`, 303);
    });
  return {
    routes,
    css: AUDIT_STYLE,
    before: (c, approval) => sessionBefore(c, keeper, approval),
    close: () => keeper.close(),
  };
}
