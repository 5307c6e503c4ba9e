// What people do with requests: read them, vote on them, withdraw them.
import type { VoteReceipt } from "../../log/receipt.ts";
import { type ApprovalStatus, STATUSES } from "../../log/tally.ts";
import type { Principal } from "../call.ts";
import type { Commit } from "../commit.ts";
import { VoteRefusedError } from "../errors.ts";
import { assertKnownKeys } from "../known-keys.ts";
import { checkVia, readPerson, sealRemark } from "../remark.ts";
import { sortable } from "../time.ts";
import type { Writer } from "../writer.ts";
import { type Eligibility, isOfTenant, type Standing, unknownRequest } from "./eligibility.ts";
import type { Herald } from "./herald.ts";
import { ALL, fileNext, loadRequests, OPEN, type Request } from "./request.ts";
import { type Approval, viewOf } from "./view.ts";

export interface Vote {
  /** The host vouches for this person. For a call with a tenant, `approver.tenant` must be it. */
  approver: Principal;
  comment?: string;
  /** How the approver signed in, such as "oidc". It goes into the receipt. */
  via?: string;
}

export interface ApprovalFilter {
  status?: ApprovalStatus;
  /** Only those whose terms this person meets. With "pending", only those that lack their vote. */
  approver?: Principal;
  limit?: number;
}

export interface Approvals {
  /** Pending and approved ones come in the order in which they expire, others oldest first. */
  list(filter?: ApprovalFilter): Promise<Approval[]>;
  /**
   * With a `viewer`, another tenant's request is not found. With an `approver`, only one whose terms
   * they meet, or that has their vote, is found, and `standing` says what they can do now.
   */
  get(
    id: string,
    options?: { viewer?: Principal; approver?: Principal },
  ): Promise<(Approval & { standing?: Standing }) | undefined>;
  approve(id: string, vote: Vote): Promise<Approval>;
  reject(id: string, vote: Vote): Promise<Approval>;
  /** The principal takes back a request that is pending, or approved and not used. */
  withdraw(id: string, by: { principal: Principal; comment?: string }): Promise<Approval>;
}

const PAGE = 200;

export function openDesk(
  writer: () => Writer,
  eligibility: Eligibility,
  herald?: Herald,
): Approvals {
  async function cast(id: string, vote: VoteReceipt["vote"], ballot: Vote): Promise<Approval> {
    assertKnownKeys(`${vote}()`, ballot, ["approver", "comment", "via"]);
    const approver = readPerson("approver", ballot.approver);
    const via = checkVia(ballot.via);
    const remark = sealRemark(approver, ballot.comment);
    return change(id, (commit, request) => {
      const refusal = eligibility.refusal(request, approver, vote, commit.now);
      if (refusal) throw refusal;
      const meets = eligibility.termsMet(request, approver, commit.now);
      const fields = { vote, approver: approver.id, meets, via, details: remark.digest };
      fileNext(commit, request, vote === "approve");
      commit.append({ ...about(commit, request), kind: "vote", ...fields }, remark.text);
    });
  }

  async function change(
    id: string,
    work: (commit: Commit, request: Request) => void,
  ): Promise<Approval> {
    const { value } = await writer().commit(async (commit) => {
      work(commit, await need(commit, id));
      return viewOf(await need(commit, id), commit.now);
    });
    herald?.changed(value);
    return value;
  }

  return {
    async list(filter = {}) {
      assertKnownKeys("list()", filter, ["status", "approver", "limit"]);
      const { status, limit = Number.POSITIVE_INFINITY } = filter;
      if (status !== undefined && !STATUSES.includes(status)) {
        throw new TypeError(`status must be one of ${STATUSES.join(", ")}`);
      }
      if (!(limit >= 1)) throw new TypeError("limit must be a number of 1 or more");
      // An approver who is named and missing must not get everyone's list.
      const approver = "approver" in filter ? readPerson("approver", filter.approver) : undefined;
      const isOpen = status === "pending" || status === "approved";

      const found: Approval[] = [];
      const readPage = async (commit: Commit, after?: string): Promise<string | undefined> => {
        const { state, now } = commit;
        const from = after ?? (isOpen ? sortable(now) : "");
        const rows = await state.list({ folder: isOpen ? OPEN : ALL, from, limit: PAGE });
        const ids = rows.map(([name, value]) => (isOpen ? value : name));
        for (const request of await loadRequests(commit, ids)) {
          if (status && request.tally.status(now) !== status) continue;
          if (approver && eligibility.termsMet(request, approver, now).length === 0) continue;
          if (approver && status === "pending" && request.tally.hasVoted(approver.id)) continue;
          found.push(viewOf(request, now));
        }
        return rows.length === PAGE ? `${rows.at(-1)?.[0]}!` : undefined;
      };
      let next: string | undefined;
      do next = await writer().rehearse((commit) => readPage(commit, next));
      while (next !== undefined && found.length < limit);
      return found.slice(0, limit);
    },

    async get(id, options = {}) {
      assertKnownKeys("get()", options, ["viewer", "approver"]);
      const viewer = "viewer" in options ? readPerson("viewer", options.viewer) : undefined;
      const approver = "approver" in options ? readPerson("approver", options.approver) : undefined;
      return writer().rehearse(async (commit) => {
        const [request] = await loadRequests(commit, [id]);
        if (!request || (viewer && !eligibility.maySee(request, viewer))) return undefined;
        if (!approver) return viewOf(request, commit.now);
        const standing = eligibility.standing(request, approver, commit.now);
        return standing && { ...viewOf(request, commit.now), standing };
      });
    },

    approve: (id, vote) => cast(id, "approve", vote),
    reject: (id, vote) => cast(id, "reject", vote),

    async withdraw(id, by) {
      assertKnownKeys("withdraw()", by, ["principal", "comment"]);
      const principal = readPerson("principal", by.principal);
      const remark = sealRemark(principal, by.comment);
      return change(id, (commit, request) => {
        const { request: opening } = request.tally;
        const status = request.tally.status(commit.now);
        if ("tenant" in principal && !isOfTenant(request, principal)) throw unknownRequest();
        if (principal.id !== opening.principal) {
          throw new VoteRefusedError("not-eligible", "Only its principal may withdraw a request");
        }
        if (status !== "pending" && status !== "approved") {
          throw new VoteRefusedError("closed", `The request cannot be withdrawn: it is ${status}`);
        }
        fileNext(commit, request, false);
        commit.append(
          { ...about(commit, request), kind: "withdrawal", details: remark.digest },
          remark.text,
        );
      });
    },
  };
}

async function need(commit: Commit, id: string): Promise<Request> {
  const [request] = await loadRequests(commit, [id]);
  if (!request) throw unknownRequest();
  return request;
}

/** These ids let an erasure, or an auditor's filter, find the receipt along with its call. */
function about(
  commit: Commit,
  { id, tally }: Request,
): Omit<VoteReceipt, "kind" | "vote" | "approver" | "meets"> {
  const { tool, principal, tenant, session } = tally.request;
  return { ...commit.stamp(), approval: id, tool, principal, tenant, session };
}
