// What every page is given.
import type { Context, Hono } from "hono";
import type { html } from "hono/html";
import type { Approval } from "../gate/approvals/view.ts";
import type { Principal } from "../gate/call.ts";
import type { Gate } from "../gate/gate.ts";
import type { Store } from "../gate/store.ts";

export type Html = ReturnType<typeof html>;

/** Someone who signs in. A policy's `approver` can read every attribute. */
export interface Person extends Principal {
  /** Shown beside the id. */
  name?: string;
  tenant?: string;
  /** Lets an auditor read the receipts of every tenant. It gives no vote. */
  allTenants?: boolean;
}

export interface Viewer {
  person: Person;
  via: "oidc" | "link" | "host";
  isAuditor: boolean;
  /** Goes into each form, through `tokenField`. */
  token: string;
}

export interface Env {
  Variables: {
    /** Set on every page but those of sign-in. */
    viewer: Viewer;
    /** What each link starts with: "" or such as "/console". */
    base: string;
    /** The console's origin, as the browser knows it. */
    origin: string;
    /** The store's clock. */
    now: number;
  };
}

export type Page = Context<Env>;

export interface Services {
  store: Store;
  /** It runs no tools. */
  gate: Gate;
  /** The signer's key, then the trusted ones. */
  publicKeys: string[];
  /** The file that keeps the audit's index. */
  catalog?: string;
}

/** The auditor's part of the console. */
export interface AuditPages {
  /** Mounted at /audit, for auditors only: "/" lists receipts, and "/overview" sums them up. */
  routes: Hono<Env>;
  /** Appended to the stylesheet. */
  css: string;
  /** What the session did before this request, for an approver who may see the request. */
  before(c: Page, approval: Approval): Promise<Html | undefined> | Html | undefined;
  close?(): Promise<void> | void;
}

/** Having no tenant is not having them all: it shows only what has no tenant either. */
export function seesTenant({ person }: Viewer, tenant: string | undefined): boolean {
  return person.allTenants === true || person.tenant === tenant;
}
