export { findToolwardenError } from "../../gate/errors.ts";
export type { GuardToolsOptions } from "../../gate/front.ts";
export { guardTools } from "./guard-tools.ts";
export { type AnswerOptions, answerPauses, type Pause, pausesOf } from "./pause.ts";
export { refusalOf, stopOnRefusal } from "./stop.ts";
