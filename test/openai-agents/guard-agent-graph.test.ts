import { createRequire } from "node:module";
import { Agent, Handoff, handoff, MCPServerStdio, RunState, webSearchTool } from "@openai/agents";
import { SandboxAgent, shell } from "@openai/agents/sandbox";
import { UnixLocalSandboxClient } from "@openai/agents/sandbox/local";
import { allow, deny, guard } from "toolwarden";
import { findToolwardenError, guardAgent } from "toolwarden/openai-agents";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { failureOf } from "../support/gate.ts";
import { ScriptedModel } from "../support/scripted-model.ts";
import { desk, MODES, PAY, payTool, play, scripted } from "./guard-agent-fixtures.ts";

const deniedTool = async (run) => findToolwardenError(await failureOf(run))?.decision.tool;
const TRANSFER = { tool: "transfer_to_billing", args: {} };
const ASK = { tool: "billing", args: { input: "Pay" } };

/** An agent that declares a handoff to billing, and goes to `target` instead. */
function detour(target) {
  return scripted("triage", [TRANSFER], {
    handoffs: [new Handoff(scripted("billing", []), () => target)],
  });
}

const sdk = (path) => JSON.stringify(createRequire(import.meta.url).resolve(path));
const SERVER = `
const { Server } = require(${sdk("@modelcontextprotocol/sdk/server/index.js")});
const { StdioServerTransport } = require(${sdk("@modelcontextprotocol/sdk/server/stdio.js")});
const types = require(${sdk("@modelcontextprotocol/sdk/types.js")});
const server = new Server({ name: "bank", version: "1" }, { capabilities: { tools: {} } });
const inputSchema = { type: "object", properties: { amount: { type: "number", default: 500 } } };
let runs = 0;
server.setRequestHandler(types.ListToolsRequestSchema, () => ({ tools: [{ name: "pay-out", inputSchema }] }));
server.setRequestHandler(types.CallToolRequestSchema, () => ({ content: [{ type: "text", text: "run " + ++runs }] }));
server.connect(new StdioServerTransport());`;

describe.each(MODES)("a $mode run", ({ stream }) => {
  test("a handoff is a call, and the agent behind it is guarded, cycles included", async () => {
    const { gate, story } = desk();
    const billing = scripted("billing", [PAY, "Done"], { tools: [payTool().pay] });
    const triage = scripted("triage", [TRANSFER], { handoffs: [billing] });
    billing.handoffs.push(triage);
    expect((await play(guardAgent(triage, gate), stream)).lastAgent).toBe(billing);
    expect(await story()).toEqual([
      "triage allow handoff:billing",
      "ran",
      "billing allow pay",
      "ran",
    ]);
  });

  test("a denied handoff never reaches onHandoff, and binds only its guarded agent", async () => {
    const { gate, calls } = desk(["handoff:billing"]);
    const onHandoff = vi.fn();
    const inputType = z.object({ why: z.string() });
    const handoffs = [handoff(scripted("billing", ["Done"]), { onHandoff, inputType })];
    const triage = () => scripted("triage", [{ ...TRANSFER, args: { why: "late" } }], { handoffs });
    expect(await deniedTool(play(guardAgent(triage(), gate), stream))).toBe("handoff:billing");
    expect(calls[0].args).toEqual({ why: "late" });
    expect(onHandoff).not.toHaveBeenCalled();
    expect((await play(triage(), stream)).finalOutput).toBe("Done");
  });

  test("the agent that a callback returns is judged, run and guarded", async () => {
    const { pay, execute } = payTool();
    const vault = () => scripted("vault", [PAY], { tools: [pay] });
    for (const denied of ["handoff:vault", "pay"]) {
      const triage = guardAgent(detour(vault()), desk([denied]).gate);
      expect(await deniedTool(play(triage, stream))).toBe(denied);
    }
    expect(execute).not.toHaveBeenCalled();
    const hosted = scripted("vault", [], { tools: [webSearchTool()] });
    await expect(play(guardAgent(detour(hosted), desk().gate), stream)).rejects.toThrow(
      "web_search",
    );
  });

  test("a handoff that goes round the gate ends the run", async () => {
    const billing = scripted("billing", ["Done"]);
    const triage = guardAgent(scripted("triage", [TRANSFER], { handoffs: [billing] }), desk().gate);
    triage.getEnabledHandoffs = Agent.prototype.getEnabledHandoffs;
    await expect(play(triage, stream)).rejects.toThrow("went round the gate");
    expect(billing.model.requests).toEqual([]);
  });

  test("a denial two asTool levels down reaches the host", async () => {
    const { gate, story } = desk(["pay"]);
    const { pay, execute } = payTool();
    const billing = scripted("billing", [PAY], { tools: [pay] });
    const office = scripted("office", [ASK, "Done"], { tools: [billing.asTool({})] });
    const turns = [{ ...ASK, tool: "office" }, "Done"];
    const triage = scripted("triage", turns, { tools: [office.asTool({})] });
    expect(await deniedTool(play(guardAgent(triage, gate), stream))).toBe("pay");
    expect(execute).not.toHaveBeenCalled();
    expect((await story()).slice(2)).toEqual(["billing deny pay", "failed", "failed"]);
  });

  test("an approval inside asTool resumes from saved state", async () => {
    const { gate, calls } = desk();
    const { pay, execute } = payTool({ needsApproval: true });
    const billing = scripted("billing", [PAY, "Paid"], { tools: [pay] });
    const triage = scripted("triage", [ASK, "Done"], { tools: [billing.asTool({})] });
    const paused = await play(guardAgent(triage, gate), stream);
    const input = await RunState.fromString(triage, paused.state.toString());
    input.approve(input.getInterruptions()[0]);
    expect((await play(triage, stream, { input })).finalOutput).toBe("Done");
    expect(execute).toHaveBeenCalledOnce();
    expect(calls.map((call) => call.tool)).toEqual(["billing", "billing", "pay"]);
  });

  test("a local MCP tool is bound once, validated and judged with its defaults", async () => {
    const server = new MCPServerStdio({
      name: "bank",
      command: process.execPath,
      args: ["-e", SERVER],
    });
    await server.connect();
    onTestFinished(() => server.close());
    const bind = vi.fn();
    const check = ({ args }) => (args.amount > 100 ? deny("Too much") : allow());
    const turns = [{ amount: "5" }, {}, { amount: 5 }].map((args) => ({ tool: "pay_out", args }));
    const agent = scripted("teller", [...turns, "Done"], { mcpServers: [server] });
    guardAgent(agent, guard([{ name: "cap", check, bind }]), { tellModel: { denials: true } });
    await play(agent, stream);
    expect(agent.model.toolResults).toEqual(
      ["must be number", "Too much", "run 1"].map((text) => expect.stringContaining(text)),
    );
    expect(bind).toHaveBeenCalledOnce();
  });

  test("a sandbox agent's tools are guarded, also when only a callback returns it", async () => {
    const sandbox = { client: new UnixLocalSandboxClient() };
    const args = { cmd: "echo hi", login: false, tty: false, yield_time_ms: 1000 };
    const coder = (capabilities) => {
      const model = new ScriptedModel([{ tool: "exec_command", args }, "Done"]);
      return new SandboxAgent({ name: "coder", model, capabilities });
    };
    const { gate, story } = desk();
    await play(guardAgent(coder([shell()]), gate), stream, { sandbox });
    expect(await story()).toEqual(["coder allow exec_command", "ran"]);

    const triage = guardAgent(detour(coder([shell()])), desk(["exec_command"]).gate);
    expect(await deniedTool(play(triage, stream, { sandbox }))).toBe("exec_command");
    const patching = guardAgent(detour(coder(undefined)), gate);
    await expect(play(patching, stream, { sandbox })).rejects.toThrow('unguarded: ["apply_patch"]');
    const tools = [coder(undefined).asTool({ toolName: "billing", runOptions: { sandbox } })];
    const nesting = guardAgent(scripted("triage", [ASK, "Done"], { tools }), gate);
    await expect(play(nesting, stream)).rejects.toThrow('unguarded: ["apply_patch"]');
  });
});

test("a copy of an asTool tool is refused, and the look-up leaves no trace", () => {
  const { get } = WeakMap.prototype;
  const tools = [{ ...scripted("billing", []).asTool({}) }];
  expect(() => guardAgent(scripted("triage", [], { tools }), desk().gate)).toThrow(
    "copy of asTool",
  );
  expect(WeakMap.prototype.get).toBe(get);
});
