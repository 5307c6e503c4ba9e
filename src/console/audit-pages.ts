// Where the auditor's pages are plugged in. Their author replaces this body with a call into ./audit/.
import { Hono } from "hono";
import type { AuditPages, Env, Services } from "./context.ts";

export function auditPages(_services: Services): AuditPages {
  return { routes: new Hono<Env>(), css: "", before: () => undefined };
}
