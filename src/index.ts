export type { ApprovalFilter, Approvals, Vote } from "./gate/approvals/desk.ts";
export type { Terms } from "./gate/approvals/terms.ts";
export { describeApproval } from "./gate/approvals/text.ts";
export type { Approval, ApprovalRef } from "./gate/approvals/view.ts";
export type { Call, Identity, Principal } from "./gate/call.ts";
export type { Credential, Token } from "./gate/credential.ts";
export type { Decision } from "./gate/decision.ts";
export type { Attempt } from "./gate/describe.ts";
export type { EraseFilter } from "./gate/erase.ts";
export {
  ApprovalRequiredError,
  CapabilityNotGrantedError,
  findToolwardenError,
  type GateError,
  GuardError,
  isGateError,
  isToolwardenError,
  ToolDeniedError,
  ToolwardenError,
  VoteRefusedError,
} from "./gate/errors.ts";
export type { BoundTool, Gate } from "./gate/gate.ts";
export type { Guard, Outcome, ToolNotes, View } from "./gate/guard.ts";
export type { Halt, HaltOrder } from "./gate/halts.ts";
export type { Allowance } from "./gate/limits/bill.ts";
export type { Charge, Limit } from "./gate/limits/charge.ts";
export type { Window } from "./gate/limits/window.ts";
export type { GateOptions } from "./gate/options.ts";
export type { Admission } from "./gate/path.ts";
export type { Preview } from "./gate/preview.ts";
export type { JsonSchema, Schema } from "./gate/schema.ts";
export type { Session } from "./gate/sessions/visit.ts";
export { type Store, StoreError } from "./gate/store.ts";
export type { ToolOptions } from "./gate/tool.ts";
export { allow, ask, deny, type Verdict } from "./gate/verdict.ts";
export { type Verification, type VerifyOptions, verifyLog } from "./gate/verify.ts";
export { guard } from "./guard.ts";
export { type ConfirmOptions, confirm } from "./guards/confirm.ts";
export { loadPolicy, type PolicyGuard, policy } from "./guards/policy.ts";
export { type ShadowOptions, shadow } from "./guards/shadow.ts";
export { createSigner, formatPublicKey, generateKeyPair, type Signer } from "./log/keys.ts";
export { verifyReceipt } from "./log/proof.ts";
export type {
  DecisionReceipt,
  Details,
  HaltReceipt,
  OutcomeReceipt,
  Receipt,
  VoteReceipt,
  WithdrawalReceipt,
} from "./log/receipt.ts";
export type { ApprovalStatus } from "./log/tally.ts";
export type { PolicyDocument } from "./policy/document.ts";
export { PolicyError } from "./policy/error.ts";
