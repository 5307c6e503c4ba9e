// What every request passes first: headers, the Host, and for a post its Origin and size.
import type { MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";
import { secureHeaders } from "hono/secure-headers";
import type { Env, Page } from "./context.ts";
import { message } from "./layout.ts";
import { type ConsoleOptions, isSafeUrl } from "./options.ts";

/** The longest comment fits, at nine bytes a character. */
const MAX_BODY = 128 * 1024;
const SELF = ["'self'"];
const NONE = ["'none'"];

export function shield({ origin, basePath = "" }: ConsoleOptions): MiddlewareHandler<Env>[] {
  const fixed = origin === undefined ? undefined : new URL(origin);

  /** A name that someone has pointed at this machine is not ours, and gets nothing. */
  function originOf(request: Request): string | undefined {
    const url = new URL(request.url);
    const host = (request.headers.get("host") ?? url.host).toLowerCase();
    if (fixed) return host === fixed.host ? fixed.origin : undefined;
    const local = `http://${host}`;
    return isSafeUrl(local) && new URL(local).host === host
      ? `${url.protocol}//${host}`
      : undefined;
  }

  return [
    secureHeaders({
      contentSecurityPolicy: {
        ...{ defaultSrc: NONE, baseUri: NONE, frameAncestors: NONE, formAction: SELF },
        ...{ scriptSrc: SELF, styleSrc: SELF, imgSrc: SELF, connectSrc: SELF },
      },
      xFrameOptions: "DENY",
      // With no referrer at all, a browser sends "Origin: null" with our own forms.
      referrerPolicy: "same-origin",
      // It would bind the whole host, which is its owner's to decide.
      strictTransportSecurity: false,
    }),
    async (c, next) => {
      c.header("cache-control", "no-store");
      const own = originOf(c.req.raw);
      if (!own) {
        return c.text(
          "The console is not served under this name. Set its origin, and let your proxy pass the Host header on.",
          421,
        );
      }
      c.set("origin", own);
      c.set("base", basePath);
      return isReading(c) || c.req.header("origin") === own ? next() : refuseForm(c);
    },
    bodyLimit({
      maxSize: MAX_BODY,
      onError: (c) => message(c, 413, "That is too long", "Go back, and shorten the comment."),
    }),
  ];
}

export function isReading(c: Page): boolean {
  return c.req.method === "GET" || c.req.method === "HEAD";
}

export function refuseForm(c: Page): Response | Promise<Response> {
  return message(
    c,
    403,
    "Nothing was changed",
    "The form is out of date, or came from another site. Open the page again.",
  );
}

/** A field of a posted form. Whatever is not one reads as empty. */
export async function field(c: Page, name: string): Promise<string> {
  return new URLSearchParams(await c.req.text()).get(name) ?? "";
}
