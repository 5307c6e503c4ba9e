import type { JsonSchema } from "../gate/schema.ts";

interface Bound {
  name: string;
  schema: WeakRef<JsonSchema>;
}

/** The schemas that a reloaded policy must fit. A host may build tools for each request, so none is kept alive. */
export class BoundTools {
  readonly #all = new Set<Bound>();
  readonly #names = new WeakMap<JsonSchema, Set<string>>();
  readonly #collected = new FinalizationRegistry<Bound>((bound) => this.#all.delete(bound));

  add(name: string, schema: JsonSchema): void {
    const names = this.#names.get(schema) ?? new Set();
    if (names.has(name)) return;
    this.#names.set(schema, names.add(name));
    const bound = { name, schema: new WeakRef(schema) };
    this.#all.add(bound);
    this.#collected.register(schema, bound);
  }

  *[Symbol.iterator](): Generator<[name: string, schema: JsonSchema | undefined]> {
    for (const { name, schema } of this.#all) yield [name, schema.deref()];
  }
}
