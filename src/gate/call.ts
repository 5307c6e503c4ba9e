/** For whom a call is made. Conditions can read every attribute. */
export interface Principal {
  id: string;
  roles?: string[];
  [attribute: string]: unknown;
}

/** Comes from the host, never from the model. */
export interface Identity {
  principal?: Principal;
  tenant?: string;
  agent?: string;
  session?: string;
  /** What the principal asked for, in their own words. */
  request?: string;
}

/** One attempt to run a tool. Its data is a frozen snapshot. */
export interface Call<Args = unknown> extends Identity {
  tool: string;
  args: Args;
  facts?: unknown;
  /** The second argument of `execute`, as the framework passed it. Never recorded. */
  context?: unknown;
  signal?: AbortSignal;
  /** For an ASAP call, the provider's URL. */
  provider?: string;
  /** For an ASAP call, the capability's id. */
  capability?: string;
}
