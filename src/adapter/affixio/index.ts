export {
  type AffixioConnection,
  type AffixioOptions,
  affixio,
} from "../../guards/affixio/index.ts";
export type {
  AffixioDecision,
  AffixioLedger,
  AffixioPolicy,
  AffixioRules,
  AffixioSdk,
  McpToolGate,
} from "../../guards/affixio/shapes.ts";
export { AffixioGuardError, AffixioToolDeniedError } from "./errors.ts";
export {
  type AffixioGuardOptions,
  type AffixioIntegration,
  type AffixioIntegrationOptions,
  createAffixioIntegration,
} from "./integration.ts";
