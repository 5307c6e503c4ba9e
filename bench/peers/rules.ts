// Both workloads in each peer's own language.
import type { MongoQuery } from "@casl/ability";
import type { Context } from "@cedar-policy/cedar-wasm/nodejs";
import type { PolicyRule } from "@microsoft/agent-governance-sdk";
import {
  CLOSED_REGIONS,
  type Job,
  maxReplicas,
  type Payment,
  payments,
  type Release,
  releases,
  type Workload,
} from "../workload.ts";

export interface Rules<Condition> {
  deny: Condition[];
  allow: Condition[];
}

/** Each function gives the rules of the tool with that index. */
export interface Translated<Args = object> extends Workload<Args> {
  casbin(tool: number): Rules<string>;
  cedar(tool: number): Rules<string>;
  /** Only what the rules read, since all of it is copied into WebAssembly. */
  cedarContext(job: Job<Args>): Context;
  /** An object, which tests equality alone, is faster there than text. */
  microsoft(tool: number): Rules<PolicyRule["condition"]>;
  /** The host works out what that language cannot say: parts of text, lists, two fields compared. */
  microsoftContext(job: Job<Args>): Record<string, unknown>;
  /** An ability is built for a principal, so tests of the principal are made here, once. */
  casl(tool: number, principal: Job["principal"]): Rules<MongoQuery | undefined>;
}

const translatedPayments: Translated<Payment["args"]> = {
  ...payments,
  casbin: () => ({
    deny: ["r.args.amount > 9000", 'r.args.to.startsWith("KP")'],
    allow: [
      'r.sub.roles.includes("teller") && r.args.amount <= 5000',
      'r.sub.roles.includes("manager")',
      'r.args.currency == "EUR" && r.args.amount <= 7000',
    ],
  }),
  cedar: () => ({
    deny: ["context.amount > 9000", 'context.to like "KP*"'],
    allow: [
      'context.roles.contains("teller") && context.amount <= 5000',
      'context.roles.contains("manager")',
      'context.currency == "EUR" && context.amount <= 7000',
    ],
  }),
  cedarContext: ({ args: { amount, to, currency }, principal: { roles } }) => ({
    amount,
    to,
    currency,
    roles,
  }),
  microsoft: () => ({
    deny: ["amount > 9000", { country: "KP" }],
    allow: ["teller and amount <= 5000", { manager: true }, "currency == 'EUR' and amount <= 7000"],
  }),
  microsoftContext: ({ args, principal: { roles } }) => ({
    amount: args.amount,
    currency: args.currency,
    country: args.to.slice(0, 2),
    teller: roles.includes("teller"),
    manager: roles.includes("manager"),
  }),
  casl: (_, { roles }) => ({
    deny: [{ amount: { $gt: 9000 } }, { to: { $regex: /^KP/ } }],
    allow: [
      { currency: "EUR", amount: { $lte: 7000 } },
      ...(roles.includes("teller") ? [{ amount: { $lte: 5000 } }] : []),
      ...(roles.includes("manager") ? [undefined] : []),
    ],
  }),
};

const closed = JSON.stringify(CLOSED_REGIONS);

const translatedReleases: Translated<Release> = {
  ...releases,
  casbin: (tool) => ({
    deny: [
      CLOSED_REGIONS.map((region) => `r.args.target.region == "${region}"`).join(" || "),
      'r.args.change.script.includes("DROP TABLE")',
    ],
    allow: [
      `r.args.target.env != "production" && r.args.target.replicas < ${maxReplicas(tool)}`,
      'r.sub.team == r.args.service.owner && r.args.service.image.endsWith(":stable")',
      'r.sub.roles.includes("oncall") || r.args.labels.includes("hotfix")',
    ],
  }),
  cedar: (tool) => ({
    deny: [`${closed}.contains(context.region)`, 'context.script like "*DROP TABLE*"'],
    allow: [
      `context.env != "production" && context.replicas < ${maxReplicas(tool)}`,
      'context.team == context.owner && context.image like "*:stable"',
      'context.roles.contains("oncall") || context.labels.contains("hotfix")',
    ],
  }),
  cedarContext: ({ args: { target, service, change, labels }, principal }) => ({
    ...target,
    owner: service.owner,
    image: service.image,
    script: change.script,
    labels,
    roles: principal.roles,
    team: principal.team ?? "",
  }),
  microsoft: (tool) => ({
    deny: [`region in ${closed}`, { drops: true }],
    allow: [
      `env != 'production' and replicas < ${maxReplicas(tool)}`,
      { owns: true, stable: true },
      { urgent: true },
    ],
  }),
  microsoftContext: ({ args: { target, service, change, labels }, principal }) => ({
    env: target.env,
    region: target.region,
    replicas: target.replicas,
    drops: change.script.includes("DROP TABLE"),
    owns: principal.team === service.owner,
    stable: service.image.endsWith(":stable"),
    urgent: principal.roles.includes("oncall") || labels.includes("hotfix"),
  }),
  casl: (tool, { roles, team }) => ({
    deny: [
      { "target.region": { $in: CLOSED_REGIONS } },
      { "change.script": { $regex: /DROP TABLE/ } },
    ],
    allow: [
      { "service.owner": team, "service.image": { $regex: /:stable$/ } },
      { "target.env": { $ne: "production" }, "target.replicas": { $lt: maxReplicas(tool) } },
      roles.includes("oncall") ? undefined : { labels: "hotfix" },
    ],
  }),
};

export const WORKLOADS: [Translated, Translated] = [translatedPayments, translatedReleases];
