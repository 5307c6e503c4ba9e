export { findToolwardenError } from "../../gate/errors.ts";
export type { GuardToolsOptions } from "../../gate/front.ts";
export { guardTools } from "./guard-tools.ts";
export { type ApprovalInterrupt, approvalsOf } from "./pause.ts";
export { stopOnRefusal } from "./stop.ts";
