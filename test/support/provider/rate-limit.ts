import { Refusal } from "./http.ts";

const WINDOW_MS = { second: 1000, minute: 60_000 };

export type Rates = Partial<Record<keyof typeof WINDOW_MS, number>>;

/** What a gateway allows on its identity and capability routes unless told otherwise. */
export const STOCK_RATES: Rates = { second: 5, minute: 30 };

export const STOCK_MESSAGE_RATES: Rates = { second: 10, minute: 100 };

/** A moving window. The function counts one request, or refuses it without counting. */
export function rateLimiter(rates: Rates, now: () => number): () => void {
  let times: number[] = [];
  return () => {
    const time = now();
    times = times.filter((earlier) => earlier > time - WINDOW_MS.minute);
    for (const unit of ["second", "minute"] as const) {
      const most = rates[unit];
      const oldest = most === undefined ? undefined : times.at(-most);
      const remaining = oldest === undefined ? 0 : oldest + WINDOW_MS[unit] - time;
      if (remaining > 0) throw tooMany(remaining, `${most} per 1 ${unit}`);
    }
    times.push(time);
  };
}

function tooMany(remainingMs: number, limit: string): Refusal {
  const seconds = Math.max(1, Math.floor(remainingMs / 1000));
  const data = { retry_after: seconds, limit };
  return new Refusal({
    status: 429,
    headers: { "retry-after": String(seconds) },
    body: { jsonrpc: "2.0", id: null, error: { code: 429, message: "Rate limit exceeded", data } },
  });
}
