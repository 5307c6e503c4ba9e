// Two providers on loopback. In real use these are other people's servers.
import { startProvider, type TestProvider } from "../../test/support/provider/index.ts";

export function say(who: string, what: string): void {
  console.log(`${who.padEnd(9)} ${what}`);
}

export function startAgency(): Promise<TestProvider> {
  return startProvider({ id: "urn:asap:agent:agency", capabilities: [] });
}

export function startAirline(): Promise<TestProvider> {
  return startProvider({
    id: "urn:asap:agent:airline",
    task({ input }) {
      say("airline", `was asked "${input.query}", and offers LX 2084 for 240 EUR`);
      return { result: { flight: "LX 2084", price: 240 } };
    },
    capabilities: [
      {
        name: "book_seat",
        description: "Book a seat on a flight",
        input_schema: {
          type: "object",
          properties: { flight: { type: "string" }, price: { type: "number" } },
          required: ["flight", "price"],
        },
        run({ flight }) {
          say("airline", `booked seat 14A on ${flight}`);
          return { seat: "14A" };
        },
      },
    ],
  });
}
