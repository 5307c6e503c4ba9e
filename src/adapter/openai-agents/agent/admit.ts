import type { Outcome } from "../../../gate/guard.ts";
import type { OuterAdmission, OuterAttempt } from "../../../gate/outer.ts";
import { bind, type Offered, type Ward } from "./ward.ts";

/** One call, admitted by every gate over its agent. */
export type Admitted = Pick<OuterAdmission, "settle" | "enclose" | "pauseAt">;

/** Asks each gate in turn. If one refuses, those before it learn that nothing started. */
export async function admitAll(
  wards: readonly Ward[],
  offered: Offered,
  args: unknown,
  attempt: OuterAttempt,
): Promise<Admitted | { ward: Ward; error: unknown }> {
  const admissions: OuterAdmission[] = [];
  const settle = (outcome: Outcome): void => {
    for (const admission of admissions) admission.settle(outcome);
  };
  for (const ward of wards) {
    try {
      admissions.push(await bind(ward, offered).admitOuter(args, attempt));
      // An earlier gate's own signal may have fired while this one decided.
      for (const { call } of admissions) call.signal?.throwIfAborted();
    } catch (error) {
      settle({ status: "not-started", error });
      return { ward, error };
    }
  }
  return {
    settle,
    async pauseAt(point) {
      await Promise.all(admissions.map((each) => each.pauseAt(point)));
    },
    enclose: (run) => admissions.reduce((inner, each) => () => each.enclose(inner), run)(),
  };
}
