export {
  type SendAsapEnvelopeOptions,
  type SendAsapFetch,
  sendAsapEnvelope,
} from "../../asap/send.ts";
export {
  asapStreamToOpenAIAgentsRunStreamChunks,
  asapStreamToOpenAIAgentsTextStream,
  type OpenAIAgentsStreamTextDelta,
} from "./stream.ts";
