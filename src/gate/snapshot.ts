// Guards judge a frozen copy, so that neither they nor the caller can change what is being judged.

const MAX_BYTES = 16 * 1024 * 1024;
const MAX_DEPTH = 100;
const SHOWN_PATH = 6;
const SHORT_TEXT = 32;
/** About what an object or array takes in memory, however short its JSON. */
const OBJECT_BYTES = 64;

/** Data that cannot be judged or recorded exactly. The message never quotes a value. */
export class UnfitData extends Error {
  readonly path: (string | number)[] = [];

  /** Such as `args.items[0] is a Map`. */
  describe(root: string): string {
    return `${formatPath(root, this.path.slice(0, SHOWN_PATH))} ${this.message}`;
  }
}

export function formatPath(root: string, path: readonly PropertyKey[]): string {
  const steps = path.map((key) => {
    if (typeof key === "number") return `[${key}]`;
    const name = String(key).slice(0, 64);
    return /^[A-Za-z_]\w*$/.test(name) ? `.${name}` : `[${JSON.stringify(name)}]`;
  });
  return root + steps.join("");
}

/**
 * A deep, frozen copy of JSON plus `Date`, `bigint` and `undefined`. Anything else throws. Its size
 * is added to `held`.
 */
export function snapshot(value: unknown, held?: { bytes: number }): unknown {
  const room = { bytes: MAX_BYTES, objects: 0 };
  const kept = copy(value, 0, room);
  if (held) held.bytes += MAX_BYTES - room.bytes + room.objects * OBJECT_BYTES;
  return kept;
}

function copy(value: unknown, depth: number, room: { bytes: number; objects: number }): unknown {
  spend(value, room);
  if (typeof value !== "object" || value === null) return value;
  if (value instanceof Date) {
    if (Number.isNaN(value.getTime())) throw new UnfitData("is an invalid Date");
    return new Date(value);
  }
  if (depth >= MAX_DEPTH) throw new UnfitData(`has a cycle, or is over ${MAX_DEPTH} levels deep`);
  if (!Array.isArray(value) && !isPlain(value)) {
    const kind = Object.getPrototypeOf(value)?.constructor?.name || "class instance";
    throw new UnfitData(`is a ${kind}. Pass a plain object or array instead`);
  }

  room.objects++;
  let at: string | number = 0;
  try {
    if (Array.isArray(value)) {
      const { length } = value;
      // Pushing reserves 17 slots, which would triple the memory of many short arrays.
      const items: unknown[] = new Array(Math.min(length, 16));
      for (at = 0; at < length; at++) items[at] = copy(value[at], depth + 1, room);
      return Object.freeze(items);
    }
    const fields = {};
    for (at of Object.keys(value)) {
      spend(at, room);
      setField(fields, at, copy(value[at], depth + 1, room));
    }
    return Object.freeze(fields);
  } catch (error) {
    if (error instanceof UnfitData) error.path.unshift(at);
    throw error;
  }
}

/** Counts about what the value takes as JSON, and refuses what JSON would blur. */
function spend(value: unknown, room: { bytes: number }): void {
  switch (typeof value) {
    case "string":
      // Measuring a short text costs more than copying the object around it.
      room.bytes -=
        3 +
        (value.length < SHORT_TEXT || value.length > room.bytes
          ? value.length
          : Buffer.byteLength(value));
      if (room.bytes >= 0 && !value.isWellFormed()) throw new UnfitData("is not valid Unicode");
      break;
    case "number":
      if (!Number.isFinite(value)) throw new UnfitData("is not a finite number");
      room.bytes -= Number.isInteger(value) && value >= 0 && value < 10 ? 2 : `${value}`.length + 1;
      break;
    case "bigint":
      room.bytes -= value.toString(16).length * 1.25 + 3;
      break;
    case "function":
    case "symbol":
      throw new UnfitData(`is a ${typeof value}. Pass data only`);
    default:
      room.bytes -= 3;
  }
  if (room.bytes < 0) throw new UnfitData("takes the data over the limit of 16 MiB");
}

/** Whether live data still equals its snapshot. */
export function isUnchanged(live: unknown, kept: unknown): boolean {
  if (typeof kept !== "object" || kept === null) return live === kept;
  if (kept instanceof Date) return live instanceof Date && live.getTime() === kept.getTime();
  if (Array.isArray(kept)) {
    return (
      Array.isArray(live) &&
      live.length === kept.length &&
      kept.every((item, i) => isUnchanged(live[i], item))
    );
  }
  if (!isPlain(live) || !isPlain(kept)) return false;
  const keys = Object.keys(live);
  return (
    keys.length === Object.keys(kept).length &&
    keys.every((key) => Object.hasOwn(kept, key) && isUnchanged(live[key], kept[key]))
  );
}

export function isPlain(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  // The last test admits a plain object of another realm, such as Jest's.
  return (
    prototype === Object.prototype ||
    prototype === null ||
    (Object.getPrototypeOf(prototype) === null && Object.hasOwn(prototype, "isPrototypeOf"))
  );
}

/** Plain assignment to `__proto__` would drop the field and swap the prototype. */
export function setField(target: Record<string, unknown>, key: string, value: unknown): void {
  if (key === "__proto__") Object.defineProperty(target, key, { value, enumerable: true });
  else target[key] = value;
}
