/** A place in a policy document, such as `["rules", 2, "when"]`. */
export type Place = readonly PropertyKey[];

export interface Problem {
  message: string;
  file?: string;
  line?: number;
  /** The id of the rule, where the problem is in one. */
  rule?: string;
  /** The id of the limit, where the problem is in one. */
  limit?: string;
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

export function formatProblem({ file, line, rule, limit, message }: Problem): string {
  const place = [file ?? "policy", line].filter((part) => part !== undefined).join(":");
  const [noun, id] = limit === undefined ? ["rule", rule] : ["limit", limit];
  return `${place}: ${id === undefined ? "" : `${noun} ${JSON.stringify(id)}: `}${message}`;
}

/** A message with the file, line and id of its place. */
export function locate(
  document: unknown,
  origin: Origin | undefined,
  place: Place,
  message: string,
): Problem {
  const id = valueAt(document, [...place.slice(0, 2), "id"]);
  const isNamed = typeof place[1] === "number" && typeof id === "string";
  const owner = isNamed && { [place[0] === "limits" ? "limit" : "rule"]: id };
  return { file: origin?.file, line: origin?.lineOf(place), ...owner, message };
}

/** Gathers all that is wrong with a document, so that it can be mended in one go. */
export class Problems {
  readonly list: Problem[] = [];

  constructor(
    private readonly document: unknown,
    private readonly origin?: Origin,
  ) {}

  add(place: Place, message: string): void {
    const problem = locate(this.document, this.origin, place, message);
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
