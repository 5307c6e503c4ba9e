import { adapterSuite } from "./suite.ts";

adapterSuite("gate.wrap", {
  userOf: ({ user }) => user,
  start({ gate, name, schema, execute }) {
    const wrapped = gate.wrap(execute, { tool: name, schema });
    const call = (args, who) =>
      wrapped(args, who).then(
        (result) => ({ result }),
        (error) =>
          error.code === "APPROVAL_REQUIRED"
            ? { approval: error.approval.id, resume: () => call(args, who) }
            : Promise.reject(error),
      );
    return call;
  },
});
