// BullMQ on ioredis, with their default settings. BullMqTest runs this with REDIS_PORT set.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { FlowProducer, Queue, QueueEvents, Worker } from 'bullmq';

const options = { connection: { host: '127.0.0.1', port: Number(process.env.REDIS_PORT) } };
const limit = { timeout: 30_000 };

/** Waits for a queue, worker or listener to connect, and closes it after the test. */
async function open(t, part) {
  t.after(() => part.close());
  await part.waitUntilReady();
  return part;
}

test('ten workers run each job once', limit, async (t) => {
  const queue = await open(t, new Queue('squares', options));
  const events = await open(t, new QueueEvents('squares', options));
  const seen = [];
  for (let i = 0; i < 10; i++) {
    const square = async (job) => {
      seen.push(job.data.n);
      return job.data.n ** 2;
    };
    await open(t, new Worker('squares', square, options));
  }
  const numbers = [...Array(200).keys()];
  const jobs = await queue.addBulk(numbers.map((n) => ({ name: 'square', data: { n } })));
  const results = [];
  for (const job of jobs) {
    results.push(await job.waitUntilFinished(events));
  }
  assert.deepEqual(results, numbers.map((n) => n ** 2));
  assert.deepEqual(seen.sort((a, b) => a - b), numbers);
});

test('a delayed job that fails is tried again', limit, async (t) => {
  const queue = await open(t, new Queue('mail', options));
  const send = async (job) => {
    if (job.attemptsMade < 2) throw new Error('not yet');
    return 'sent';
  };
  const worker = await open(t, new Worker('mail', send, options));
  const completed = once(worker, 'completed');
  await queue.add('welcome', {}, { delay: 200, attempts: 3, backoff: { type: 'fixed', delay: 100 } });
  const [job, result] = await completed;
  assert.equal(result, 'sent');
  assert.equal(job.attemptsMade, 3);
});

test('a parent job gets the results of its children', limit, async (t) => {
  const flows = await open(t, new FlowProducer(options));
  await open(t, new Worker('parts', async (job) => job.data.n, options));
  const sum = async (job) => Object.values(await job.getChildrenValues()).reduce((a, b) => a + b);
  const completed = once(await open(t, new Worker('totals', sum, options)), 'completed');
  const children = [1, 2, 3].map((n) => ({ name: 'part', queueName: 'parts', data: { n } }));
  await flows.add({ name: 'total', queueName: 'totals', children });
  assert.equal((await completed)[1], 6);
});

test('a queue finds its workers in CLIENT LIST', limit, async (t) => {
  const queue = await open(t, new Queue('reports', options));
  for (let i = 0; i < 6; i++) {
    await open(t, new Worker('reports', async () => {}, options));
  }
  // A worker names its connection a moment after it is ready.
  for (let tries = 0; tries < 500 && (await queue.getWorkersCount()) < 6; tries++) {
    await sleep(10);
  }
  assert.equal(await queue.getWorkersCount(), 6);
});
