import { type GateOptions, guard, policy, ToolDeniedError } from "toolwarden";
import { sqliteStore } from "toolwarden/sqlite";
import { heading, percentile, report, row, scratchFile, time } from "./measure.ts";
import { type Payment, paymentsFor, policyOf, signer } from "./workload.ts";

export async function calls(): Promise<void> {
  heading("A policy's check");
  for (const rules of [10, 100, 1000]) {
    const { check } = policy(policyOf(rules));
    const payments = paymentsFor(rules);
    let denied = 0;
    const rounds = Array.from({ length: 101 }, () => {
      const start = performance.now();
      denied = payments.filter((payment) => check(payment).effect === "deny").length;
      return ((performance.now() - start) * 1000) / payments.length;
    });
    const share = Math.round((100 * denied) / payments.length);
    row(`${rules} rules`, `${percentile(rounds, 0.5).toFixed(2)} µs`, `${share}% denied`);
  }

  heading("A guarded call, 100 rules");
  for (const lanes of [1, 64]) {
    await guarded(`in memory with onDecision, ${lanes} at once`, 30_000, lanes, {
      onDecision() {},
    });
  }
  for (const lanes of [1, 64]) {
    const options = { store: sqliteStore(scratchFile()), signer };
    await guarded(
      `durable and signed, ${lanes} at once`,
      lanes === 1 ? 1000 : 10_000,
      lanes,
      options,
    );
  }
}

async function guarded(
  label: string,
  count: number,
  lanes: number,
  options: GateOptions<Payment>,
): Promise<void> {
  const payments = paymentsFor(100);
  const gate = guard([policy(policyOf(100))], {
    ...options,
    identify: ({ principal }) => ({ principal }),
  });
  const execute = (_: Payment["args"], __: Payment): string => "sent";
  const tools = new Map(payments.map(({ tool }) => [tool, gate.wrap(execute, { tool })]));
  const timing = await time(count, lanes, (i) => {
    const payment = payments[i % payments.length] as Payment;
    return tools.get(payment.tool)?.(payment.args, payment).catch(onlyDenials);
  });
  report(label, timing);
  await gate.close();
}

function onlyDenials(error: unknown): void {
  if (!(error instanceof ToolDeniedError)) throw error;
}
