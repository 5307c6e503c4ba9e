/** An answer from a provider that is kept briefly. Callers share a request that is under way. */
export class LookUp<T> {
  #kept?: { value: T; until: number };
  #pending?: Promise<T>;

  constructor(
    private readonly ask: () => Promise<T>,
    private readonly maxAgeMs: number,
  ) {}

  /** An answer that `suffices` refuses is given only if it was asked for after this call began. */
  async get(suffices: (value: T) => boolean = () => true): Promise<T> {
    const kept = this.#kept;
    if (kept && performance.now() < kept.until && suffices(kept.value)) return kept.value;
    if (this.#pending) {
      const value = await this.#pending;
      if (suffices(value)) return value;
    }
    this.#pending ??= this.ask()
      .then((value) => {
        this.#kept = { value, until: performance.now() + this.maxAgeMs };
        return value;
      })
      .finally(() => {
        this.#pending = undefined;
      });
    return this.#pending;
  }

  forget(): void {
    this.#kept = undefined;
  }
}
