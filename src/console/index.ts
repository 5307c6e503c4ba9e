export { type Console, createConsole } from "./app.ts";
export type { Person } from "./context.ts";
export type { ConsoleOptions } from "./options.ts";
