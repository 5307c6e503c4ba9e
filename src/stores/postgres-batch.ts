// Several statements in one round trip. Values are bound, so the server never logs them as SQL.
import pg from "pg";

export interface Statement {
  text: string;
  values?: (string | Buffer)[];
}

/** Every column that we select is text, or bytes that hold UTF-8. No type parser sees it. */
export type Rows = (string | null)[][];

/** One of pg's own kind of custom query, as a cursor is. It uses only the unnamed statement. */
export class Batch extends pg.Query {
  readonly results: Rows[] = [];
  #rows: Rows = [];

  /** `parsed` is the text that the server holds already, and `next` the one to leave with it. */
  constructor(
    private readonly statements: Statement[],
    private readonly texts: { parsed?: string; next?: string },
    done: (error?: Error) => void,
  ) {
    super(statements.map(({ text }) => text).join(";\n"), done);
  }

  override submit = (connection: pg.Connection): void => {
    let { parsed, next } = this.texts;
    const parse = (text: string): void => {
      if (text !== parsed) connection.parse({ name: "", text, types: [] }, true);
      parsed = text;
    };
    connection.stream.cork();
    for (const { text, values } of this.statements) {
      parse(text);
      connection.bind({ values, binary: "binary" }, true);
      connection.execute({}, true);
    }
    if (next) parse(next);
    connection.sync();
    connection.stream.uncork();
  };

  handleDataRow({ fields }: { fields: unknown[] }): void {
    this.#rows.push(fields.map((field) => (field === null ? null : String(field))));
  }

  handleCommandComplete(): void {
    this.results.push(this.#rows);
    this.#rows = [];
  }
}

const TYPE_IDS = { bytea: 17, text: 25 };

/** An array in PostgreSQL's binary form, which needs no escaping on either side. */
export function array(
  type: keyof typeof TYPE_IDS,
  items: readonly (string | Buffer | null)[],
): Buffer {
  let size = 20;
  for (const item of items) size += 4 + Buffer.byteLength(item ?? "");
  const bytes = Buffer.allocUnsafe(size);
  let at = 0;
  // Dimensions, flags, type, length and first subscript.
  for (const word of [1, 0, TYPE_IDS[type], items.length, 1]) at = bytes.writeInt32BE(word, at);
  for (const item of items) {
    const length = typeof item === "string" ? bytes.write(item, at + 4) : item?.copy(bytes, at + 4);
    at = bytes.writeInt32BE(length ?? -1, at) + (length ?? 0);
  }
  return bytes;
}

export function integers(items: readonly number[]): string {
  return `{${items.join(",")}}`;
}
