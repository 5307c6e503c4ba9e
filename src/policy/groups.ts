const SAMPLES = 5;

export type Counted<Group> = Group & {
  count: number;
  /** The indexes of its first few receipts. */
  samples: number[];
};

/** Counts receipts by group. Its size follows the groups, not the receipts. */
export class Groups<Group extends object> {
  readonly #groups = new Map<string, Counted<Group>>();

  add(group: Group, index: number): void {
    const key = JSON.stringify(group);
    const found = this.#groups.get(key) ?? { ...group, count: 0, samples: [] as number[] };
    this.#groups.set(key, found);
    if (found.count++ < SAMPLES) found.samples.push(index);
  }

  /** The largest first. */
  list(): Counted<Group>[] {
    return [...this.#groups.values()].sort((one, other) => other.count - one.count);
  }
}

export function total(groups: readonly { count: number }[]): number {
  return groups.reduce((sum, { count }) => sum + count, 0);
}
