// The evaluator's own wall clock goes through the host's zone, and is an hour off around the host's
// daylight-saving changes.

/** Each takes a date whose UTC fields show the wall clock. CEL counts most of them from zero. */
export const TIME_PARTS: Record<string, (wall: Date) => number> = {
  getFullYear: (wall) => wall.getUTCFullYear(),
  getMonth: (wall) => wall.getUTCMonth(),
  getDate: (wall) => wall.getUTCDate(),
  getDayOfMonth: (wall) => wall.getUTCDate() - 1,
  getDayOfWeek: (wall) => wall.getUTCDay(),
  getDayOfYear: (wall) =>
    Math.floor((wall.getTime() - new Date(0).setUTCFullYear(wall.getUTCFullYear())) / 86_400_000),
  getHours: (wall) => wall.getUTCHours(),
  getMinutes: (wall) => wall.getUTCMinutes(),
  getSeconds: (wall) => wall.getUTCSeconds(),
};
