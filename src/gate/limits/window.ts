import { isRecord } from "../../log/json.ts";
import { A_DURATION, parseDuration, zoneOffset } from "../time.ts";

export const PERIODS = ["day", "week", "month"] as const;

/** A duration that slides, or a period of the calendar in a named zone. Weeks start on Monday. */
export type Window = string | { calendar: (typeof PERIODS)[number]; zone: string };

/** A window at one moment. */
export interface Span {
  /** The first millisecond that counts. */
  start: number;
  /** When a charge made at this time stops counting. */
  endOf(time: number): number;
}

const DAY_MS = 86_400_000;
/** Working out a period takes several look-ups of a zone's offset. */
const periods = new Map<string, { start: number; end: number }>();

export function faultInWindow(window: unknown): string | undefined {
  if (!isRecord(window)) {
    return parseDuration(window)
      ? undefined
      : `window must be ${A_DURATION}, or { calendar, zone }`;
  }
  const { calendar, zone } = window;
  if (!PERIODS.some((period) => period === calendar)) return "calendar must be day, week or month";
  try {
    if (!periods.has(`${calendar} ${zone}`)) zoneOffset(0, String(zone));
    return undefined;
  } catch {
    return 'zone must name a time zone, such as "Europe/Berlin" or "UTC"';
  }
}

export function spanOf(window: Window, now: number): Span {
  if (typeof window === "string") {
    const ms = parseDuration(window) ?? 0;
    return { start: now - ms + 1, endOf: (time) => time + ms };
  }
  const name = `${window.calendar} ${window.zone}`;
  let period = periods.get(name);
  if (!period || now < period.start || now >= period.end) {
    period = { start: boundary(window, now, 0), end: boundary(window, now, 1) };
    periods.set(name, period);
  }
  const { start, end } = period;
  return { start, endOf: () => end };
}

/** When the period starts that is `ahead` of the one around `now`. */
function boundary({ calendar, zone }: Exclude<Window, string>, now: number, ahead: number): number {
  const wall = new Date(now + zoneOffset(now, zone));
  const [year, month, day] = [wall.getUTCFullYear(), wall.getUTCMonth(), wall.getUTCDate()];
  const midnight = {
    day: Date.UTC(year, month, day + ahead),
    week: Date.UTC(year, month, day - ((wall.getUTCDay() + 6) % 7) + 7 * ahead),
    month: Date.UTC(year, month + ahead),
  }[calendar];
  // A change of the clocks may skip that midnight, or bring it twice.
  const candidates = [-DAY_MS, DAY_MS].map((side) => midnight - zoneOffset(midnight + side, zone));
  return Math.min(...candidates.filter((time) => time + zoneOffset(time, zone) >= midnight));
}
