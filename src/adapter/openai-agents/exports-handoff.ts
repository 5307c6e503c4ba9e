export {
  type AsapAsRemoteAgentOptions,
  type AsapRemoteRunContext,
  asapAsRemoteAgent,
} from "./remote-agent.ts";
export {
  type AsapRemoteAgentMode,
  draftTaskRequestEnvelopeForRemoteAgent,
} from "./remote-envelope.ts";
