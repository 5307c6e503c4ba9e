// Stands in for toolwarden/temporal/workflow, to give the workflows as they were without it.
export const withApproval = (target) => target;
export const guardHandoff = (_from, handoff) => handoff;
export const rethrowGateFailure = (error) => Promise.reject(error);
