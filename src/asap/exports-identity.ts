export { sameProviderOrigin } from "./provider-scope.ts";
