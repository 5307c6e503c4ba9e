export { sameProviderOrigin } from "../../asap/provider-scope.ts";
