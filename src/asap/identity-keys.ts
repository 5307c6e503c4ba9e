import {
  createPrivateKey,
  createPublicKey,
  generateKeyPairSync,
  type JsonWebKey,
  KeyObject,
  randomUUID,
} from "node:crypto";
import { existsSync } from "node:fs";
import { link, mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { calculateJwkThumbprint } from "jose";

/** An Ed25519 key: PEM text, a JWK or a `KeyObject`. */
export type IdentityKey = string | JsonWebKey | KeyObject;

export type PublicJwk = { readonly kty: "OKP"; readonly crv: "Ed25519"; readonly x: string };

/** A new private key for a host or an agent, as PEM text to keep with your secrets. */
export function generateIdentityKey(): string {
  const { privateKey } = generateKeyPairSync("ed25519");
  return privateKey.export({ format: "pem", type: "pkcs8" }).toString();
}

/** The private key in a PEM file. A missing file is made, readable by its owner alone. */
export async function loadOrCreateIdentityKey(path: string): Promise<KeyObject> {
  if (!existsSync(path)) {
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    // Linked once whole, so that processes that start together all read the same key.
    const draft = `${path}.${randomUUID()}`;
    try {
      await writeFile(draft, generateIdentityKey(), { mode: 0o600, flush: true });
      await link(draft, path);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    } finally {
      await rm(draft, { force: true });
    }
  }
  return readKey(`The file ${JSON.stringify(path)}`, await readFile(path, "utf8"), "private");
}

/** The id under which providers know a host, for an operator who must activate it. */
export async function hostIdOf(hostKey: IdentityKey): Promise<string> {
  const jwk = publicJwkOf(readKey("hostKey", hostKey, "public"));
  return `urn:asap:host:${await calculateJwkThumbprint(jwk)}`;
}

/** Asked for a public key, it also takes a private one. */
export function readKey(subject: string, key: IdentityKey, type: "private" | "public"): KeyObject {
  try {
    const create = type === "private" ? createPrivateKey : createPublicKey;
    const read =
      key instanceof KeyObject
        ? key.type === type
          ? key
          : createPublicKey(key)
        : create(typeof key === "string" ? key : { key, format: "jwk" });
    if (read.type === type && read.asymmetricKeyType === "ed25519") return read;
  } catch {
    // Node's own error may quote the key.
  }
  throw new TypeError(
    `${subject} must be an Ed25519 ${type} key: PEM text, a JWK or a KeyObject. generateIdentityKey() makes one`,
  );
}

export function publicJwkOf(key: KeyObject): PublicJwk {
  return { kty: "OKP", crv: "Ed25519", x: String(key.export({ format: "jwk" }).x) };
}
