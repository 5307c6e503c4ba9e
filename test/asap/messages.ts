export const taskRequest = (input: object = { q: "hello" }, more = {}) => ({
  asap_version: "2.2",
  sender: "urn:asap:agent:client",
  recipient: "urn:asap:agent:demo-gateway",
  payload_type: "task.request",
  payload: { conversation_id: "c1", skill_id: "echo", input },
  ...more,
});

export async function collect(source, into = []) {
  for await (const item of source) into.push(item);
  return into;
}
