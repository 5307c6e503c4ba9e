// Whatever needs this folder's own packages.
import { copyFileSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import {
  OpenAIAgentsPlugin,
  StatefulMCPServerProvider,
  StatelessMCPServerProvider,
} from "@temporalio/openai-agents";
import { bundleWorkflowCode, Runtime, Worker } from "@temporalio/worker";
import { build } from "tsup";
import config from "../../tsup.config.ts";

export { Context } from "@temporalio/activity";
export { Worker };

export const here = (path) => fileURLToPath(new URL(path, import.meta.url));

/** Workflows and the example load the package as it is built, beside this folder's Temporal. */
export async function install() {
  const outDir = here("node_modules/toolwarden/dist");
  await build({ ...config, config: false, dts: false, silent: true, onSuccess: undefined, outDir });
  copyFileSync(here("../../package.json"), here("node_modules/toolwarden/package.json"));
}

export function bundle(alias = {}) {
  const core = createRequire(import.meta.url).resolve("@openai/agents-core");
  return bundleWorkflowCode({
    workflowsPath: here("workflows.ts"),
    workflowInterceptorModules: [
      createRequire(import.meta.url).resolve("@temporalio/openai-agents/workflow-interceptor"),
    ],
    plugins: [agentsPlugin()],
    logger: Runtime.instance().logger,
    webpackConfigHook(webpack) {
      webpack.resolve.alias = { ...webpack.resolve.alias, "@openai/agents-core$": core, ...alias };
      return webpack;
    },
  });
}

/** Both MCP servers have one tool, `wire`. */
export function agentsPlugin({ model, wire, connection } = {}) {
  const server = () => ({
    connect() {},
    close() {},
    listTools: () => [{ name: "wire", inputSchema: { type: "object", properties: {} } }],
    callTool: async (_name, args) => [{ type: "text", text: await wire(args) }],
  });
  return new OpenAIAgentsPlugin({
    modelProvider: { getModel: () => model },
    mcpServerProviders: [
      new StatelessMCPServerProvider("bank", server),
      new StatefulMCPServerProvider("vault", server, connection),
    ],
  });
}
