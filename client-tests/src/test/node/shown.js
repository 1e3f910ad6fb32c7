// ioredis, node-redis and BullMQ as cluster or Sentinel clients, on their default settings. ChildApp drives this.
import assert from 'node:assert/strict';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { Queue, QueueEvents, Worker } from 'bullmq';
import { Cluster, Redis } from 'ioredis';
import { createCluster, createSentinel } from 'redis';

const mode = process.argv[2];
const seed = { host: '127.0.0.1', port: Number(process.argv[3]) };
const name = 'mymaster';
const KEYS = 20;

/** Both libraries report a lost connection as an event, and connect again by themselves. */
const logErrors = (client) => client.on('error', (error) => console.error(error));

const newIoredis = (options = {}) =>
  logErrors(mode === 'cluster' ? new Cluster([seed]) : new Redis({ sentinels: [seed], name, ...options }));

/** Makes the rounds of an app from the few operations in which the libraries differ. */
function app(prefix, heard, { incr, get, push, take, publish }) {
  return {
    async work(round) {
      for (let i = 0; i < KEYS; i++) {
        assert.equal(await incr(prefix + i), round);
        assert.equal(Number(await get(prefix + i)), round);
      }
      await push(`${prefix}jobs`, `job ${round}`);
      assert.equal(await take(`${prefix}jobs`), `job ${round}`);
      // A subscriber is closed when its node goes, as it is directly, and takes a moment to come back.
      for (let tries = 0; !heard.has(`message ${round}`); tries++) {
        assert.ok(tries < 3000, `no message reached ${prefix}`);
        if (tries % 10 === 0) await publish(`message ${round}`);
        await sleep(10);
      }
    },
    async read() {
      for (let i = 0; i < KEYS; i++) assert.ok(Number(await get(prefix + i)) > 0);
    },
  };
}

async function ioredis() {
  const prefix = `ioredis:${mode}:`;
  const client = newIoredis({ failoverDetector: true });
  const subscriber = newIoredis();
  const heard = new Set();
  subscriber.on('message', (channel, message) => heard.add(message));
  await subscriber.subscribe(`${prefix}news`);
  return app(prefix, heard, {
    incr: (key) => client.incr(key),
    get: (key) => client.get(key),
    push: (queue, job) => client.rpush(queue, job),
    take: async (queue) => (await client.blpop(queue, 0))[1],
    publish: (message) => client.publish(`${prefix}news`, message),
  });
}

async function nodeRedis() {
  const prefix = `node-redis:${mode}:`;
  const client = logErrors(
    mode === 'cluster'
      ? createCluster({ rootNodes: [{ socket: seed }] })
      : createSentinel({ name, sentinelRootNodes: [seed] }),
  );
  await client.connect();
  const heard = new Set();
  // As a cluster client it uses sharded pub/sub.
  const [subscribe, publish] = mode === 'cluster' ? ['sSubscribe', 'sPublish'] : ['subscribe', 'publish'];
  await client[subscribe](`${prefix}news`, (message) => heard.add(message));
  return app(prefix, heard, {
    incr: (key) => client.incr(key),
    get: (key) => client.get(key),
    push: (queue, job) => client.rPush(queue, job),
    take: async (queue) => (await client.blPop(queue, 0)).element,
    publish: (message) => client[publish](`${prefix}news`, message),
  });
}

async function bullMq() {
  // The hash tag is what BullMQ asks for on any cluster.
  const options = () => ({ prefix: '{bull}', connection: newIoredis({ maxRetriesPerRequest: null }) });
  const queue = logErrors(new Queue(mode, options()));
  const events = logErrors(new QueueEvents(mode, { ...options(), lastEventId: '0' }));
  logErrors(new Worker(mode, async (job) => job.data.n ** 2, options()));
  await events.waitUntilReady();
  return {
    async work(round) {
      const job = await queue.add('square', { n: round });
      assert.equal(await job.waitUntilFinished(events, 30_000), round ** 2);
    },
    async read() {
      assert.ok((await queue.getCompletedCount()) > 0);
    },
  };
}

const apps = await Promise.all([ioredis(), nodeRedis(), bullMq()]);
for await (const line of createInterface({ input: process.stdin })) {
  await Promise.all(apps.map((each) => (line === 'read' ? each.read() : each.work(Number(line)))));
  console.log('ok');
}
process.exit(0);
