/** For whoever runs the console. A cause's message may quote a token, so only its code is named. */
export function warn(what: string, cause: unknown): void {
  const { error, code, name } = (cause ?? {}) as Record<string, unknown>;
  const kind = [error, code, name].find(
    (each) => typeof each === "string" && /^\w{1,64}$/.test(each),
  );
  const warning = new Error(`${what}: ${kind ?? "see the cause"}`, { cause });
  process.emitWarning(Object.assign(warning, { name: "ToolwardenWarning" }));
}
