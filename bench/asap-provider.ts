// The provider of the stream benchmark, in a process of its own.
import { startProvider } from "../test/support/provider/index.ts";

const chunk = "x".repeat(1000);

const provider = await startProvider({
  capabilities: [],
  *stream({ input }) {
    const events = Number(input.bytes) / chunk.length;
    for (let sent = 1; sent <= events; sent++) yield { chunk, final: sent === events };
  },
});
process.on("disconnect", provider.close);
process.send?.(provider.url.href);
