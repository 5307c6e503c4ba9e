// What the parts of this adapter tell each other, so that a call is decided once and names its agent.

// Registered symbols are shared by the ESM and the CommonJS build.
const GATE = Symbol.for("toolwarden.gate");
const CALLER = Symbol.for("toolwarden.caller");

/** Says that a tool or a remote agent sends its own calls through this gate. */
export function markGuarded(target: object, gate: object): void {
  Object.defineProperty(target, GATE, { value: gate });
}

export function isGuardedBy(target: object, gate: object): boolean {
  return Reflect.get(target, GATE) === gate;
}

/**
 * Notes which agent makes a call, where the SDK would not tell the tool. The key is the SDK's
 * `toolCall`, or the `RunContext` for a handoff.
 */
export function noteCaller(key: object, agent: string): void {
  Object.defineProperty(key, CALLER, { value: agent, configurable: true });
}

export function callerOf(key: object | undefined): string | undefined {
  return key && Reflect.get(key, CALLER);
}
