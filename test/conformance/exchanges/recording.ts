import type { JWK, JWTPayload } from "jose";

export interface RecordedToken {
  header: { typ: string };
  claims: JWTPayload & { host_public_key?: JWK; agent_public_key?: JWK };
}

export interface Message {
  // biome-ignore lint/suspicious/noExplicitAny: recorded JSON, read by the shape that its name implies
  body?: any;
  bodyText?: string;
}

export interface Exchange {
  name: string;
  gateway: "relaxed" | "stock" | "bearer" | "prefixed";
  /** Epoch seconds. */
  at: number;
  request: Message & {
    method: string;
    path: string;
    headers: {
      authorization?: string | { jwt: RecordedToken };
      "if-none-match"?: string;
      "asap-version"?: string;
    };
  };
  response: Message & { status: number; headers: Record<string, string> };
}

export interface Check {
  name: string;
  error?: string;
}

export const textOf = (message: Message): string | undefined =>
  message.bodyText ?? JSON.stringify(message.body);

export async function check(name: string, body: () => Promise<void>): Promise<Check> {
  try {
    await body();
    return { name };
  } catch (error) {
    return { name, error: error instanceof Error ? error.message : String(error) };
  }
}
