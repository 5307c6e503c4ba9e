// A call that has run on its approval must not come before the approvers again, as a twin of itself.
import { FatalError } from "../../asap/errors.ts";
import type { Approval } from "../../gate/approvals/view.ts";
import { isGateError } from "../../gate/errors.ts";
import type { Gate } from "../../gate/gate.ts";
import { currentRun } from "./runs.ts";
import type { AnyState, Wait } from "./saved.ts";

export type Desk = Pick<Gate, "approvals">;

interface Resume {
  readonly gates: readonly Desk[];
  readonly waits: readonly Wait[];
  readonly retired: Set<string>;
}

const resumes = new WeakMap<object, Resume>();

export function noteResume(state: AnyState, resume: Omit<Resume, "retired">): void {
  resumes.set(state, { ...resume, retired: new Set() });
}

export async function findRequest(gates: readonly Desk[], id: string): Promise<[Desk, Approval]> {
  for (const gate of gates) {
    const request = await gate.approvals.get(id);
    if (request) return [gate, request];
  }
  throw new TypeError(
    "The saved run waits for a request that is not in the store. Pass every gate that guards it, each on the store that it had",
  );
}

/** The resume that this call is part of, and the requests that it was saved with. */
function savedFor(callId: string | undefined): [Resume, string[]] | undefined {
  const agent = currentRun()?.agent?.name;
  let resume: Resume | undefined;
  for (let run = currentRun(); run && !resume; run = run.outer) {
    resume = run.resumed && resumes.get(run.resumed);
  }
  const waits = resume?.waits.filter((wait) => wait.agent === agent && wait.callId === callId);
  return resume && waits && [resume, waits.flatMap((wait) => wait.approvals)];
}

const NOT_NEEDED = "The call no longer needs an approval, and a resume of its run has taken it up";

/** Whether a resume has gone ahead with the request's call. */
export function isTaken({ status, withdrawal }: Approval): boolean {
  return status === "used" || withdrawal === NOT_NEEDED;
}

/** A call that nobody asks about any more spends no approval. Only one resume can withdraw it. */
export async function retireRequests(callId: string): Promise<void> {
  const [resume, saved = []] = savedFor(callId) ?? [];
  if (!resume) return;
  for (const id of saved) {
    if (resume.retired.has(id)) continue;
    resume.retired.add(id);
    const [gate, { principal }] = await findRequest(resume.gates, id);
    await gate.approvals.withdraw(id, { principal, comment: NOT_NEEDED }).catch((error) => {
      throw error?.code === "VOTE_REFUSED" ? alreadyResumed() : error;
    });
  }
}

/** For a call that has just opened requests: another resume may have got there first. */
export async function assertFirstResume(
  callId: string | undefined,
  opened: readonly string[],
): Promise<void> {
  const [resume, saved = []] = savedFor(callId) ?? [];
  if (!resume) return;
  const find = (id: string): Promise<[Desk, Approval]> => findRequest(resume.gates, id);
  if (!(await Promise.all(saved.map(find))).some(([, request]) => isTaken(request))) return;

  for (const [gate, { id, principal }] of await Promise.all(opened.map(find))) {
    const comment = "The call has already run, in another resume of the same run";
    await gate.approvals.withdraw(id, { principal, comment }).catch((error) => {
      if (error?.code !== "VOTE_REFUSED") throw error; // A third resume withdrew it.
    });
  }
  throw alreadyResumed();
}

/** The same, for what the gate threw as the call was about to start. */
export async function assertNotOvertaken(
  callId: string | undefined,
  error: unknown,
): Promise<void> {
  if (!isGateError(error) || error.code !== "APPROVAL_REQUIRED" || !error.approval) return;
  await assertFirstResume(callId, [error.approval.id]);
}

export function alreadyResumed(): FatalError {
  return new FatalError({
    taxonomyCode: "RUN_ALREADY_RESUMED",
    message:
      "The approval that this run waits for has been used. Resume only the state that was saved last",
  });
}
