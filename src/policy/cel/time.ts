// Wall-clock time in a named zone. The evaluator's own goes through the host's zone, and is an hour
// off around the host's daylight-saving changes.
const formats = new Map<string, Intl.DateTimeFormat>();

/** How far the zone is ahead of UTC at that moment, in milliseconds. Throws for an unknown zone. */
export function zoneOffset(time: number, zone: string): number {
  let name = zone;
  if (!/^[+-]\d\d:\d\d$/.test(zone)) {
    const format =
      formats.get(zone) ??
      new Intl.DateTimeFormat("en-US", { timeZone: zone, timeZoneName: "longOffset" });
    formats.set(zone, format);
    name = format.format(time);
  }
  const [, sign, hours = 0, minutes = 0] = /([+-])(\d\d):(\d\d)/.exec(name) ?? [];
  return (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
}

/** Each takes a date whose UTC fields show the wall clock. CEL counts most of them from zero. */
export const TIME_PARTS: Record<string, (wall: Date) => number> = {
  getFullYear: (wall) => wall.getUTCFullYear(),
  getMonth: (wall) => wall.getUTCMonth(),
  getDate: (wall) => wall.getUTCDate(),
  getDayOfMonth: (wall) => wall.getUTCDate() - 1,
  getDayOfWeek: (wall) => wall.getUTCDay(),
  getDayOfYear: (wall) =>
    Math.floor((wall.getTime() - Date.UTC(wall.getUTCFullYear(), 0)) / 86_400_000),
  getHours: (wall) => wall.getUTCHours(),
  getMinutes: (wall) => wall.getUTCMinutes(),
  getSeconds: (wall) => wall.getUTCSeconds(),
};
