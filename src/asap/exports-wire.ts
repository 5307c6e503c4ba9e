export { fetchManifest, type Manifest, type Skill } from "./manifest.ts";
export {
  type Envelope,
  type SendAsapEnvelopeOptions,
  type SendAsapFetch,
  sendAsapEnvelope,
} from "./send.ts";
export {
  type AsapStreamClient,
  type AsapStreamClientOptions,
  createAsapStreamClient,
  type StreamTaskStreamEnvelopesOptions,
  streamTaskStreamEnvelopes,
  type TaskStreamEnvelope,
  type TaskStreamPayload,
} from "./stream.ts";
