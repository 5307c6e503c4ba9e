// A seeded workload: five rules to a tool, and calls of which about 30% are denied.
import { createSigner, generateKeyPair, type PolicyDocument, type Principal } from "toolwarden";

export const signer = createSigner(generateKeyPair("bench").privateKey);

export interface Payment {
  tool: string;
  args: { amount: number; to: string; currency: string };
  principal: Principal;
}

export function policyOf(rules: number): PolicyDocument {
  const tools = Array.from({ length: rules / 5 }, (_, i) => `tool_${i}`);
  return {
    version: 1,
    rules: tools.flatMap((tool) => [
      { id: `${tool}-ceiling`, deny: tool, when: "args.amount > 9000" },
      { id: `${tool}-sanctions`, deny: tool, when: 'args.to.startsWith("KP")' },
      {
        id: `${tool}-tellers`,
        allow: tool,
        when: '"teller" in principal.roles && args.amount <= 5000',
      },
      { id: `${tool}-managers`, allow: tool, when: '"manager" in principal.roles' },
      { id: `${tool}-euros`, allow: tool, when: 'args.currency == "EUR" && args.amount <= 7000' },
    ]),
  };
}

/** Gives the same whole numbers below `n` in every run. */
export function seeded(): (n: number) => number {
  let seed = 20_240_229;
  return (n) => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed % n;
  };
}

export function paymentsFor(rules: number, count = 4096): Payment[] {
  const below = seeded();
  return Array.from({ length: count }, () => ({
    tool: `tool_${below(rules / 5)}`,
    args: {
      amount: 1 + below(10_000),
      to: `${below(30) === 0 ? "KP" : "DE"}${below(1e9)}`,
      currency: below(2) === 0 ? "EUR" : "USD",
    },
    principal: { id: `user-${below(100)}`, roles: [below(3) === 0 ? "manager" : "teller"] },
  }));
}
