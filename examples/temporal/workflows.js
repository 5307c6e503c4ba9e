import { proxyActivities } from "@temporalio/workflow";
import { withApproval } from "toolwarden/temporal/workflow";

const activities = proxyActivities({ startToCloseTimeout: "1 minute" });
const transfer = withApproval(activities.transfer);

export async function pay(payment) {
  return transfer(payment);
}
