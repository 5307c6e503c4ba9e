// Ed25519 keys, written as C2SP signed-note key strings.
import {
  createPrivateKey,
  createPublicKey,
  hash,
  type KeyObject,
  randomBytes,
  sign,
} from "node:crypto";
import { fromBase64 } from "./base64.ts";
import { LogFormatError } from "./format-error.ts";

/** Signs checkpoints with plain Ed25519. A key in a KMS or an HSM fits. */
export interface Signer {
  publicKey: string;
  sign(bytes: Uint8Array): Uint8Array | Promise<Uint8Array>;
}

export interface PublicKey {
  name: string;
  id: Buffer;
  key: KeyObject;
}

const ED25519 = Buffer.of(0x01);
const PRIVATE_PREFIX = "PRIVATE+KEY+";
const PKCS8_HEADER = Buffer.from("302e020100300506032b657004220420", "hex");
const NAME = /^[^\s+\p{C}]{1,255}$/u;

const localSigners = new WeakSet<Signer>();

/** `name` identifies the log, by convention as a URL without its scheme: "example.com/payments". */
export function generateKeyPair(name: string): { privateKey: string; publicKey: string } {
  const seed = randomBytes(32);
  const publicKey = formatPublicKey(name, rawPublicKey(privateKeyFrom(seed)));
  const [, id] = publicKey.split("+");
  return { privateKey: `${PRIVATE_PREFIX}${name}+${id}+${encode(seed)}`, publicKey };
}

/** The public key string for 32 raw Ed25519 bytes, as a KMS gives them. */
export function formatPublicKey(name: string, raw: Uint8Array): string {
  if (typeof name !== "string" || !NAME.test(name)) {
    throw new LogFormatError(
      'A key\'s name has 1 to 255 characters and no spaces or "+", such as "example.com/payments"',
    );
  }
  if (raw.length !== 32) throw new LogFormatError("An Ed25519 public key is 32 raw bytes");
  const named = Buffer.concat([Buffer.from(`${name}\n`), ED25519, raw]);
  return `${name}+${hash("sha256", named).slice(0, 8)}+${encode(raw)}`;
}

export function createSigner(privateKey: string | undefined): Signer {
  const text = typeof privateKey === "string" ? privateKey.trim() : "";
  if (text === "") {
    throw new LogFormatError(
      "The signing key is missing. Run `toolwarden init` to make one, and set TOOLWARDEN_KEY to it",
    );
  }
  if (!text.startsWith(PRIVATE_PREFIX)) {
    throw new LogFormatError(
      `The signing key must start with "${PRIVATE_PREFIX}". Pass the private key itself, not its path or the public key`,
    );
  }
  const { name, id, bytes } = splitKey(text.slice(PRIVATE_PREFIX.length), "signing key");
  const key = privateKeyFrom(bytes);
  const publicKey = formatPublicKey(name, rawPublicKey(key));
  if (!publicKey.startsWith(`${name}+${id}+`)) throw damaged("signing key");

  const signer = Object.freeze({ publicKey, sign: (data: Uint8Array) => sign(null, data, key) });
  localSigners.add(signer);
  return signer;
}

/** A signer of our own making cannot answer nonsense, so its signatures need no second look. */
export function isLocalSigner(signer: Signer): boolean {
  return localSigners.has(signer);
}

export function parsePublicKey(publicKey: string): PublicKey {
  const text = typeof publicKey === "string" ? publicKey.trim() : "";
  if (text.startsWith(PRIVATE_PREFIX)) {
    throw new LogFormatError("This is a private key. Keep it secret, and pass the public key");
  }
  const { name, id, bytes } = splitKey(text, "public key");
  if (formatPublicKey(name, bytes) !== text) throw damaged("public key");
  const jwk = { kty: "OKP", crv: "Ed25519", x: bytes.toString("base64url") };
  return { name, id: Buffer.from(id, "hex"), key: createPublicKey({ key: jwk, format: "jwk" }) };
}

function splitKey(text: string, what: string): { name: string; id: string; bytes: Buffer } {
  const [, name, id, encoded] = /^([^+]+)\+([0-9a-f]{8})\+(.{44})$/.exec(text) ?? [];
  const bytes = encoded && fromBase64(encoded);
  if (!name || !id || !bytes || bytes.length !== 33 || bytes[0] !== ED25519[0]) throw damaged(what);
  return { name, id, bytes: bytes.subarray(1) };
}

// Never quotes the key: it may be a private one.
function damaged(what: string): LogFormatError {
  return new LogFormatError(
    `The ${what} is damaged or cut short. Copy the whole line, which ends in NAME+ID+BASE64`,
  );
}

function encode(raw: Uint8Array): string {
  return Buffer.concat([ED25519, raw]).toString("base64");
}

function privateKeyFrom(seed: Buffer): KeyObject {
  const key = Buffer.concat([PKCS8_HEADER, seed]);
  return createPrivateKey({ key, format: "der", type: "pkcs8" });
}

function rawPublicKey(privateKey: KeyObject): Buffer {
  return createPublicKey(privateKey).export({ format: "der", type: "spki" }).subarray(-32);
}
