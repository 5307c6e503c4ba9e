// Arithmetic for amounts. Doubles do the work, and each result is rounded back to its decimal.

/** Every decimal of this many digits survives the trip through a double. */
const SAFE_DIGITS = 15;
const MAX_PLACES = 100;

/** `result` is what doubles make of `left operator right`. */
export function withoutNoise(
  result: number,
  operator: string,
  left: number,
  right: number,
): number {
  if (Number.isInteger(result)) return result;
  if (operator === "/") return Number(result.toPrecision(SAFE_DIGITS));
  // Rounding to significant digits would not do here: 1000.1 - 1000 is 0.10000000000002274.
  const [a, b] = [placesOf(left), placesOf(right)];
  const places = operator === "*" ? a + b : Math.max(a, b);
  return places > MAX_PLACES ? result : Number(result.toFixed(places));
}

function placesOf(value: number): number {
  const [, fraction = "", exponent = 0] = /^-?\d+(?:\.(\d+))?(?:e(.+))?$/.exec(String(value)) ?? [];
  return Math.max(0, fraction.length - Number(exponent));
}
