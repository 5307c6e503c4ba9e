import { calculateJwkThumbprint, type JWK } from "jose";
import { type Key, newKey, signToken } from "../../support/provider/identity.ts";
import type { RecordedToken } from "./recording.ts";

/** A recording has no private keys, so each key and id in it is played by a live one. */
export class Cast {
  /** By recorded public key, thumbprint or agent id. */
  private readonly keys = new Map<string, Key>();
  private readonly names = new Map<string, string>();

  play(recorded: string, live: string, key?: Key): void {
    this.names.set(recorded, live);
    if (key) this.keys.set(recorded, key);
  }

  has(recorded: string): boolean {
    return this.names.has(recorded);
  }

  keyOf(recorded: string | undefined): Key | undefined {
    return this.keys.get(recorded ?? "");
  }

  /** Gives a part to each key that the token introduces. */
  async meet({ claims }: RecordedToken): Promise<void> {
    for (const jwk of [claims.host_public_key, claims.agent_public_key] as (JWK | undefined)[]) {
      if (!jwk?.x || this.has(jwk.x)) continue;
      const key = await newKey();
      this.play(jwk.x, String(key.jwk.x), key);
      this.play(await calculateJwkThumbprint(jwk), key.thumbprint, key);
    }
  }

  /** The value with every recorded name replaced by its live one. */
  translate<T>(value: T): T {
    let json = JSON.stringify(value);
    for (const [recorded, live] of this.names) json = json.replaceAll(recorded, live);
    return JSON.parse(json);
  }

  /** Signs with the key that the claims call for, or a stranger's if there is none. */
  async sign({ header, claims }: RecordedToken, asStranger: boolean): Promise<string> {
    const own = asStranger ? undefined : this.keyOf(claims.host_public_key?.x ?? claims.sub);
    return signToken(own ?? (await newKey()), header.typ, this.translate(claims));
  }
}
