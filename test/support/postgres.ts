// A throwaway PostgreSQL, with a PgBouncer in transaction mode before it, on loopback.
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import pg from "pg";

export const PASSWORD = "correct-horse";
const OWNER = "owner";
const DEBIAN = "/usr/lib/postgresql";

export interface Database {
  name: string;
  /** Straight to PostgreSQL, as a superuser. */
  url: string;
  /** The same, through PgBouncer. */
  pooledUrl: string;
  /** Runs SQL as a superuser, on a connection of its own. */
  query(text: string, values?: unknown[]): Promise<pg.QueryResultRow[]>;
}

export interface Postgres extends Database {
  /** A new, empty database. `clause` goes after its name in CREATE DATABASE. */
  freshDatabase(clause?: string): Promise<Database>;
  /** Crashes the server, awaits `whileDown`, and resolves once it has recovered. */
  restart(whileDown?: () => unknown): Promise<void>;
  /** Ends every client's connection to PostgreSQL, PgBouncer's too. Returns how many. */
  cutConnections(): Promise<number>;
  stop(): Promise<void>;
}

/** Throws if either program is missing. */
export async function startPostgres(): Promise<Postgres> {
  const programs = { initdb: find("initdb"), postgres: find("postgres"), pool: find("pgbouncer") };
  const cwd = mkdtempSync(join(tmpdir(), "toolwarden-pg-"));
  const user = { cwd, ...unprivileged() };
  if (user.uid !== undefined) chownSync(cwd, user.uid, user.gid);
  const [port, pooledPort] = await freePorts(2);
  writeFileSync(join(cwd, "password"), PASSWORD, { mode: 0o644 });
  writeFileSync(join(cwd, "users"), `"${OWNER}" "${PASSWORD}"\n`, { mode: 0o644 });
  writeFileSync(join(cwd, "pool.ini"), poolerSettings(port, pooledPort), { mode: 0o644 });

  const database = (name: string): Database => {
    const at = (port) => `postgres://${OWNER}:${PASSWORD}@127.0.0.1:${port}/${name}`;
    const url = at(port);
    return { name, url, pooledUrl: at(pooledPort), query: (...args) => query(url, ...args) };
  };
  const main = database("postgres");
  const startServer = () =>
    serve(programs.postgres, ["-D", "data", "-h", "127.0.0.1", "-p", `${port}`, "-k", ""], {
      user,
      url: main.url,
      signal: "SIGQUIT",
    });

  let stopServer;
  let stopPooler;
  async function stop() {
    await stopPooler?.();
    await stopServer?.();
    rmSync(cwd, { recursive: true, force: true });
  }
  try {
    const flags = `-D data -U ${OWNER} -A scram-sha-256 --pwfile password -E UTF8 --locale C -N`;
    await promisify(execFile)(programs.initdb, flags.split(" "), user);
    stopServer = await startServer();
    const pooler = { user, url: main.pooledUrl, signal: "SIGKILL" };
    stopPooler = await serve(programs.pool, ["pool.ini"], pooler);
  } catch (error) {
    await stop();
    throw error;
  }

  let databases = 0;
  return {
    ...main,
    stop,
    async freshDatabase(clause = "") {
      const fresh = database(`test_${++databases}`);
      await main.query(`CREATE DATABASE ${fresh.name} ${clause}`);
      return fresh;
    },
    async restart(whileDown) {
      await stopServer();
      try {
        await whileDown?.();
      } finally {
        stopServer = await startServer();
      }
    },
    async cutConnections() {
      const cut = await main.query(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()`);
      return cut.length;
    },
  };
}

/** Runs SQL on a connection of its own, and returns the rows of its last statement. */
export async function query(url: string, text: string, values?: unknown[]) {
  const client = new pg.Client(url).on("error", () => {});
  try {
    await client.connect();
    return [await client.query(text, values)].flat().at(-1).rows;
  } finally {
    await client.end();
  }
}

// Round robin gives each transaction another connection, so reliance on a session would show.
function poolerSettings(port, pooledPort) {
  return `[databases]
* = host=127.0.0.1 port=${port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${pooledPort}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
default_pool_size = 10
max_client_conn = 500
server_round_robin = 1
server_idle_timeout = 2
server_login_retry = 0.2
`;
}

/** Starts a server and waits until it answers. Returns the function that stops it. */
async function serve(program, args, { user, url, signal }) {
  const child = spawn(program, args, { ...user, stdio: ["ignore", "ignore", "pipe"] });
  let log = "";
  child.stderr.on("data", (text) => {
    log = (log + text).slice(-4000);
  });
  const kill = () => child.kill(signal);
  process.on("exit", kill);
  const closed = once(child, "close").finally(() => process.off("exit", kill));
  const stop = async () => {
    kill();
    await closed;
  };
  for (const end = Date.now() + 30_000; ; await sleep(25)) {
    try {
      await query(url, "SELECT 1");
      return stop;
    } catch (cause) {
      if (child.exitCode === null && Date.now() < end) continue;
      await stop();
      throw new Error(`${program} did not start:\n${log}`, { cause });
    }
  }
}

function find(program) {
  const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).sort((a, b) => b - a) : [];
  const folders = [
    ...(process.env.PATH ?? "").split(delimiter),
    ...versions.map((version) => join(DEBIAN, version, "bin")),
    "/usr/sbin",
  ];
  const path = folders.map((folder) => join(folder, program)).find(existsSync);
  if (path) return path;
  throw new Error(`${program} is missing. On Debian: apt-get install postgresql pgbouncer`);
}

/** Both servers refuse to run as root. */
function unprivileged() {
  if (process.getuid?.() !== 0) return {};
  const id = (flag) => Number(execFileSync("id", [flag, "nobody"], { encoding: "utf8" }));
  return { uid: id("-u"), gid: id("-g") };
}

async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}
