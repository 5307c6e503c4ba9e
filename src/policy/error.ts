/** A place in a policy document, such as `["rules", 2, "when"]`. */
export type Place = readonly PropertyKey[];

export interface Problem {
  message: string;
  file?: string;
  line?: number;
  /** The id of the rule, where the problem is in one. */
  rule?: string;
}

/** Where a document came from. */
export interface Origin {
  file: string;
  lineOf(place: Place): number;
}

const MAX_SHOWN = 20;

/** A policy is unusable, or does not fit a tool. No part of it is in force. */
export class PolicyError extends Error {
  override readonly name = "PolicyError";
  readonly code = "POLICY_INVALID";

  constructor(
    readonly problems: Problem[],
    options?: ErrorOptions,
  ) {
    const lines = problems.slice(0, MAX_SHOWN).map(formatProblem);
    if (problems.length > MAX_SHOWN) lines.push(`and ${problems.length - MAX_SHOWN} more`);
    super(lines.join("\n"), options);
  }
}

export function formatProblem({ file, line, rule, message }: Problem): string {
  const place = [file ?? "policy", line].filter((part) => part !== undefined).join(":");
  return `${place}: ${rule === undefined ? "" : `rule ${JSON.stringify(rule)}: `}${message}`;
}

/** Gathers all that is wrong with a document, so that it can be mended in one go. */
export class Problems {
  readonly list: Problem[] = [];

  constructor(
    private readonly document: unknown,
    private readonly origin?: Origin,
  ) {}

  add(place: Place, message: string): void {
    const id = valueAt(this.document, [...place.slice(0, 2), "id"]);
    const rule = typeof place[1] === "number" && typeof id === "string" ? id : undefined;
    const problem = { file: this.origin?.file, line: this.origin?.lineOf(place), rule, message };
    const last = this.list.at(-1);
    if (!last || formatProblem(last) !== formatProblem(problem)) this.list.push(problem);
  }

  /** Throws what was gathered, if anything, and starts afresh. */
  raise(): void {
    if (this.list.length > 0) throw new PolicyError(this.list.splice(0));
  }
}

export function valueAt(document: unknown, place: Place): unknown {
  return place.reduce(
    (node, key) => (node as Record<PropertyKey, unknown> | null)?.[key],
    document,
  );
}
