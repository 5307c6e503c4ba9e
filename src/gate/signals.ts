const pairs = new WeakMap<AbortSignal, WeakMap<AbortSignal, AbortSignal>>();

/** On Node 20 a signal never forgets one that was derived from it, so each pair is joined once. */
export function eitherSignal(one?: AbortSignal, other?: AbortSignal): AbortSignal | undefined {
  if (!one || !other) return one ?? other;
  const known = pairs.get(one) ?? new WeakMap<AbortSignal, AbortSignal>();
  const joined = known.get(other) ?? AbortSignal.any([one, other]);
  pairs.set(one, known.set(other, joined));
  return joined;
}
