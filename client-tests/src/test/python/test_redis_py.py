"""redis-py on its default settings. RedisPyTest runs this with REDIS_PORT set."""

import os
import unittest
from concurrent.futures import ThreadPoolExecutor

import redis


class RedisPyTest(unittest.TestCase):
    def setUp(self):
        self.redis = self.client(db=3)
        self.redis.flushall()

    def client(self, db):
        pool = redis.ConnectionPool(host="127.0.0.1", port=int(os.environ["REDIS_PORT"]), db=db)
        self.addCleanup(pool.disconnect)
        return redis.Redis(connection_pool=pool)

    def in_parallel(self, threads, task):
        with ThreadPoolExecutor(threads) as executor:
            return list(executor.map(task, range(threads)))

    def test_each_pool_stays_in_its_database(self):
        clients = [self.client(db) for db in range(4)]

        def count(thread):
            for _ in range(100):
                clients[thread % 4].incrby("count", thread % 4 + 1)

        self.in_parallel(20, count)
        self.assertEqual([client.get("count") for client in clients], [b"500", b"1000", b"1500", b"2000"])

    def test_default_pipeline_is_atomic(self):
        def transfer(_):
            return [sum(self.redis.pipeline().decr("from").incr("to").execute()) for _ in range(50)]

        self.assertEqual(self.in_parallel(20, transfer), [[0] * 50] * 20)
        self.assertEqual(self.redis.get("to"), b"1000")

    def test_pipeline_writes_tens_of_megabytes_before_it_reads(self):
        values = [b"%d" % i + b"x" * 4000 for i in range(5000)]
        pipeline = self.redis.pipeline(transaction=False)
        for i, value in enumerate(values):
            pipeline.set(i, value).get(i)
        self.assertTrue(pipeline.execute()[1::2] == values)

    def test_transaction_helper_loses_no_update(self):
        def increment(pipeline):
            value = int(pipeline.get("count") or 0)
            pipeline.multi()
            pipeline.set("count", value + 1)

        self.in_parallel(8, lambda _: [self.redis.transaction(increment, "count") for _ in range(25)])
        self.assertEqual(self.redis.get("count"), b"200")

    def test_lock_loads_its_scripts_when_redis_lacks_them(self):
        self.redis.script_flush()
        with self.redis.lock("report", timeout=60):
            self.assertFalse(self.redis.lock("report").acquire(blocking=False))
        self.assertTrue(self.redis.lock("report").acquire(blocking=False))

    def test_blocked_workers_get_each_job_once(self):
        with ThreadPoolExecutor(20) as executor:
            pops = [executor.submit(self.redis.brpop, "jobs", 30) for _ in range(20)]
            for job in range(20):
                self.redis.lpush("jobs", job)
        self.assertEqual(sorted(int(pop.result()[1]) for pop in pops), list(range(20)))

    def test_subscriber_is_counted_and_gets_the_message(self):
        with self.redis.pubsub() as subscriber:
            subscriber.subscribe("news")
            self.assertEqual(subscriber.get_message(timeout=20)["type"], "subscribe")
            self.assertEqual(self.redis.pubsub_numsub("news"), [(b"news", 1)])
            self.assertEqual(self.redis.publish("news", "hello"), 1)
            self.assertEqual(subscriber.get_message(timeout=20)["data"], b"hello")


if __name__ == "__main__":
    unittest.main()
