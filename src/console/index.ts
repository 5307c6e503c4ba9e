export { type Console, createConsole } from "./app.ts";
export type { Person } from "./context.ts";
export { type Listening, listen } from "./listen.ts";
export type { ConsoleOptions, OidcOptions } from "./options.ts";
export { createLink, type LinkOptions } from "./sign-in/link.ts";
