// Before an escalation, the gate is asked what it would say if the grant were there. The question
// rides on the preview's signal, the one part of a call that guards get as it was passed.

// A registered symbol is shared by the ESM and the CommonJS build.
const MARK = Symbol.for("toolwarden.as-if-granted");

export function asIfGranted(signal?: AbortSignal): AbortSignal {
  return Object.defineProperty(AbortSignal.any(signal ? [signal] : []), MARK, { value: true });
}

export function isAsIfGranted(signal: AbortSignal | undefined): boolean {
  return signal !== undefined && MARK in signal;
}
