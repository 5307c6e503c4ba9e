export { auditPages } from "./audit/index.ts";
