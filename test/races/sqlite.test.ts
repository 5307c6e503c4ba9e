import { join } from "node:path";
import { races } from "./suite.ts";

races((folder) => join(folder, "warden.db"));
