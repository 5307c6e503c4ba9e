// What a person hands in with a vote or a halt: who they are, and what they have to say.
import { sealDetails } from "../log/receipt.ts";
import type { Principal } from "./call.ts";
import { readPrincipal } from "./describe.ts";
import { detailsOf } from "./details.ts";
import { isId } from "./ids.ts";
import { Secrets } from "./secrets.ts";

export const MAX_COMMENT_LENGTH = 10_000;
const CREDENTIALS = new Secrets([]);

export function readPerson(name: string, value: unknown): Principal {
  try {
    return readPrincipal(value);
  } catch (cause) {
    throw new TypeError(
      `${name} must be plain data such as { id: "manager-1", roles: ["manager"] }`,
      { cause },
    );
  }
}

export function checkVia(via: string | undefined): string | undefined {
  if (via !== undefined && !isId(via))
    throw new TypeError('via must be a short name, such as "oidc"');
  return via;
}

export function sealRemark(
  person: Principal | undefined,
  comment: unknown,
): ReturnType<typeof sealDetails> {
  if (
    comment !== undefined &&
    (typeof comment !== "string" || comment.length > MAX_COMMENT_LENGTH)
  ) {
    throw new TypeError(
      `A comment or reason must be text of up to ${MAX_COMMENT_LENGTH} characters`,
    );
  }
  const { principal, types, reason } = detailsOf(
    { principal: person },
    { reason: comment },
    CREDENTIALS,
  );
  return sealDetails({ principal, types, comment: reason });
}
