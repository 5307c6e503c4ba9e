/** Whose receipts: every tenant's, those with no tenant, or one tenant's. */
export type Scope = "all" | "none" | `=${string}`;

export function scopeOf(tenant: string | undefined): Scope {
  return tenant === undefined ? "none" : `=${tenant}`;
}

/** The scopes in which something of this tenant shows. */
export function scopesOf(tenant: string | undefined): Scope[] {
  return ["all", scopeOf(tenant)];
}
