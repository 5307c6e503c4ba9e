export { fetchManifest, type Manifest, type Skill } from "./manifest.ts";
export {
  type Envelope,
  type SendAsapEnvelopeOptions,
  type SendAsapFetch,
  sendAsapEnvelope,
} from "./send.ts";
