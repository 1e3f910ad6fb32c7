// Counts in eight tasks until standard input ends, and prints the requests that succeeded and that failed.
import { setTimeout as sleep } from "node:timers/promises";

const [library, port] = process.argv.slice(2);
const client =
  library === "ioredis"
    ? new (await import("ioredis")).Redis(Number(port), "127.0.0.1")
    : (await import("redis")).createClient({ url: `redis://127.0.0.1:${port}` });
// Both libraries report each lost connection here, and node-redis ends the process if nobody listens.
client.on("error", () => {});
if (library !== "ioredis") await client.connect();

let stopped = false;
let succeeded = 0;
let failed = 0;
process.stdin.on("end", () => (stopped = true)).resume();

async function count() {
  while (!stopped) {
    await client.incr("n").then(
      () => succeeded++,
      () => failed++,
    );
    await sleep(5);
  }
}

await Promise.all(Array.from({ length: 8 }, count));
process.stdout.write(`${succeeded} ${failed}\n`, () => process.exit(0));
