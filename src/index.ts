export type { Terms } from "./gate/approvals/terms.ts";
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
} from "./gate/errors.ts";
export { type BoundTool, type Gate, guard } from "./gate/gate.ts";
export type { Guard, Outcome, ToolNotes, View } from "./gate/guard.ts";
export type { Charge, Limit } from "./gate/limits/charge.ts";
export type { Window } from "./gate/limits/window.ts";
export type { GateOptions } from "./gate/options.ts";
export type { Admission, Preview } from "./gate/path.ts";
export type { JsonSchema, Schema } from "./gate/schema.ts";
export { type Store, StoreError } from "./gate/store.ts";
export type { ToolOptions } from "./gate/tool.ts";
export { allow, ask, deny, type Verdict } from "./gate/verdict.ts";
export { type Verification, type VerifyOptions, verifyLog } from "./gate/verify.ts";
export { loadPolicy, type PolicyGuard, policy } from "./guards/policy.ts";
export { createSigner, formatPublicKey, generateKeyPair, type Signer } from "./log/keys.ts";
export { verifyReceipt } from "./log/proof.ts";
export type { DecisionReceipt, Details, OutcomeReceipt, Receipt } from "./log/receipt.ts";
export type { PolicyDocument } from "./policy/document.ts";
export { PolicyError } from "./policy/error.ts";
