export {
  type SendAsapEnvelopeOptions,
  type SendAsapFetch,
  sendAsapEnvelope,
} from "../../asap/send.ts";
