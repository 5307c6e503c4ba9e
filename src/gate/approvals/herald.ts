// Tells the host when a request opens or ends. That comes after the commit, and changes nothing.
import { Deadline } from "../deadline.ts";
import type { Approval } from "./view.ts";

const MAX_WATCHED = 10_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
/** The store's clock may lag behind this one. */
const RECHECK_MS = 1000;

export class Herald {
  readonly #telling = new Set<Promise<void>>();
  /** Nothing is written when a request expires, so the process that opened it keeps the time. */
  readonly #timers = new Map<string, NodeJS.Timeout>();

  constructor(
    private readonly hook: (approval: Approval) => unknown,
    private readonly read: (id: string) => Promise<Approval | undefined>,
    private readonly timeoutMs: number,
  ) {}

  opened(approval: Approval): void {
    const lifetime = Date.parse(approval.expiresAt) - Date.parse(approval.createdAt);
    if (this.#timers.size < MAX_WATCHED) this.#watch(approval.id, lifetime);
    this.#tell(approval);
  }

  /** After a vote or a withdrawal. */
  changed(approval: Approval): void {
    if (approval.status === "pending") return;
    // One that is approved can still expire unused.
    if (approval.status !== "approved") this.#unwatch(approval.id);
    this.#tell(structuredClone(approval));
  }

  /** A call has run on it, so it can no longer expire. */
  used(id: string): void {
    this.#unwatch(id);
  }

  async flush(): Promise<void> {
    await Promise.all(this.#telling);
  }

  close(): Promise<void> {
    for (const id of this.#timers.keys()) this.#unwatch(id);
    return this.flush();
  }

  #watch(id: string, ms: number): void {
    const look = async (): Promise<void> => {
      const approval = await this.read(id).catch(() => null);
      if (!this.#timers.delete(id)) return;
      if (approval?.status === "expired") this.#tell(approval);
      else if (approval === null) this.#watch(id, 10 * RECHECK_MS);
      else if (approval?.status === "pending" || approval?.status === "approved") {
        this.#watch(id, Math.max(RECHECK_MS, Date.parse(approval.expiresAt) - Date.now()));
      }
    };
    this.#timers.set(id, setTimeout(look, Math.min(ms + 1, LONGEST_TIMER_MS)).unref());
  }

  #unwatch(id: string): void {
    clearTimeout(this.#timers.get(id));
    this.#timers.delete(id);
  }

  #tell(approval: Approval): void {
    const { id, status } = approval;
    const deadline = new Deadline(this.timeoutMs);
    const telling = (async () => void (await deadline.within(this.hook(approval), "onApproval")))()
      .catch((cause) => {
        // The hook's own message may quote an argument.
        const warning = new Error(
          `onApproval failed or hung for request ${id}, which is ${status}`,
          { cause },
        );
        process.emitWarning(Object.assign(warning, { name: "ToolwardenWarning" }));
      })
      .finally(() => {
        deadline.release();
        this.#telling.delete(telling);
      });
    this.#telling.add(telling);
  }
}
