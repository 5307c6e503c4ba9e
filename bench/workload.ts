// Two seeded workloads: five rules to a tool, and calls of which about 30% are denied.
import { createSigner, generateKeyPair, type PolicyDocument, type Principal } from "toolwarden";

export const signer = createSigner(generateKeyPair("bench").privateKey);

export interface Job<Args = object> {
  tool: string;
  args: Args;
  principal: Principal & { roles: string[]; team?: string };
}

export interface Workload<Args = object> {
  name: string;
  policyOf(rules: number): PolicyDocument;
  jobsFor(rules: number, count: number): Job<Args>[];
}

export type Payment = Job<{ amount: number; to: string; currency: string }>;

export function toolsOf(rules: number): string[] {
  return Array.from({ length: rules / 5 }, (_, i) => `tool_${i}`);
}

export function policyOf(rules: number): PolicyDocument {
  return {
    version: 1,
    rules: toolsOf(rules).flatMap((tool) => [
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
export function seeded(seed = 20_240_229): (n: number) => number {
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

export const payments: Workload<Payment["args"]> = {
  name: "payments",
  policyOf,
  jobsFor: paymentsFor,
};

export interface Release {
  service: { name: string; owner: string; image: string };
  target: { env: string; region: string; replicas: number };
  change: { script: string; steps: { name: string; seconds: number }[] };
  labels: string[];
}

export const CLOSED_REGIONS = ["ap-east", "sa-south"];
export const maxReplicas = (toolIndex: number): number => 30 + (toolIndex % 20);

/** Another shape: nested, over 1 KB, with other operators. Report it, and never tune to it. */
export const releases: Workload<Release> = {
  name: "releases",
  policyOf: (rules) => ({
    version: 1,
    rules: toolsOf(rules).flatMap((tool, i) => [
      {
        id: `${tool}-region`,
        deny: tool,
        when: `args.target.region in ${JSON.stringify(CLOSED_REGIONS)}`,
      },
      { id: `${tool}-script`, deny: tool, when: 'args.change.script.contains("DROP TABLE")' },
      {
        id: `${tool}-trial`,
        allow: tool,
        when: `args.target.env != "production" && args.target.replicas < ${maxReplicas(i)}`,
      },
      {
        id: `${tool}-owners`,
        allow: tool,
        when: 'principal.team == args.service.owner && args.service.image.endsWith(":stable")',
      },
      {
        id: `${tool}-urgent`,
        allow: tool,
        when: '"oncall" in principal.roles || "hotfix" in args.labels',
      },
    ]),
  }),
  jobsFor(rules, count) {
    const below = seeded(77_003);
    const rarely = (odds: number, rare: string, usual: string): string =>
      below(odds) === 0 ? rare : usual;
    const statement = (): string =>
      `${rarely(400, "DROP TABLE", "ANALYZE")} shop.orders_${below(1e9)};`;
    return Array.from({ length: count }, () => ({
      tool: `tool_${below(rules / 5)}`,
      args: {
        service: {
          name: `service-${below(500)}`,
          owner: `team-${below(3)}`,
          image: `images/app-${below(1e6)}:${rarely(4, "edge", "stable")}`,
        },
        target: {
          env: rarely(3, "production", "staging"),
          region: rarely(25, "ap-east", rarely(25, "sa-south", "eu-west")),
          replicas: 1 + below(50),
        },
        change: {
          script: Array.from({ length: 24 }, statement).join("\n"),
          steps: Array.from({ length: 6 }, (_, i) => ({ name: `step-${i}`, seconds: below(600) })),
        },
        labels: [`sprint-${below(40)}`, "reviewed", rarely(5, "hotfix", "planned")],
      },
      principal: {
        id: `user-${below(100)}`,
        roles: ["engineer", rarely(5, "oncall", "reviewer")],
        team: `team-${below(3)}`,
      },
    }));
  },
};
