// Durations, and wall-clock time in a named zone.
const UNITS: Record<string, number> = { ms: 1, s: 1e3, m: 6e4, h: 36e5, d: 864e5, w: 6048e5 };
const MAX_DURATION_MS = 3660 * 864e5;

export const DURATION = /^(\d{1,12}(ms|[smhdw])){1,6}$/;
export const A_DURATION = 'a duration of up to ten years, such as "90s", "15m", "1h30m" or "7d"';

/** In milliseconds, or undefined if it is no duration. */
export function parseDuration(text: unknown): number | undefined {
  if (typeof text !== "string" || !DURATION.test(text)) return undefined;
  let ms = 0;
  for (const [, count, unit = ""] of text.matchAll(/(\d+)(\D+)/g)) {
    ms += Number(count) * (UNITS[unit] ?? 0);
  }
  return ms > 0 && ms <= MAX_DURATION_MS ? ms : undefined;
}

/** A time as text that sorts as times do, for a key in the store. */
export function sortable(ms: number): string {
  return String(Math.max(0, ms)).padStart(15, "0");
}

const formats = new Map<string, Intl.DateTimeFormat>();

/** How far the zone is ahead of UTC at that moment, in milliseconds. Throws for an unknown zone. */
export function zoneOffset(time: number, zone: string): number {
  let name = zone;
  if (!/^[+-](0\d|1[0-4]):[0-5]\d$/.test(zone)) {
    const format =
      formats.get(zone) ??
      new Intl.DateTimeFormat("en-US", { timeZone: zone, timeZoneName: "longOffset" });
    formats.set(zone, format);
    name = format.format(time);
  }
  const [, sign, hours = 0, minutes = 0, seconds = 0] =
    /([+-])(\d\d):(\d\d)(?::(\d\d))?/.exec(name) ?? [];
  return (
    (sign === "-" ? -1 : 1) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds)) * 1000
  );
}
