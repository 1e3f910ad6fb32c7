"""redis-py and Celery as cluster or Sentinel clients, on their default settings. ChildApp drives this."""

import os
import sys
import time
import traceback

import redis
from celery import Celery
from celery.contrib.testing.worker import start_worker

MODE, PORT = sys.argv[1], int(sys.argv[2])
HOST = "127.0.0.1"
PRIMARY = "mymaster"
PREFIX = f"redis-py:{MODE}:"
KEYS = 20

# Celery has no cluster client, so it comes as a plain one. The hash tag keeps the keys that it pops together in one slot.
URL = f"{'sentinel' if MODE == 'sentinel' else 'redis'}://{HOST}:{PORT}"
celery = Celery(broker=URL, backend=URL)
celery.conf.task_default_queue = MODE
celery.conf.broker_transport_options = {"master_name": PRIMARY, "global_keyprefix": "{celery}" + MODE}
celery.conf.result_backend_transport_options = {"master_name": PRIMARY}


@celery.task(name="square")
def square(number):
    return number**2


def connect():
    if MODE == "cluster":
        return redis.RedisCluster(host=HOST, port=PORT, decode_responses=True)
    return redis.Sentinel([(HOST, PORT)]).master_for(PRIMARY, decode_responses=True)


def hear(client, subscriber, message):
    """A subscriber is closed when its node goes, as it is directly. redis-py subscribes again at its next read."""
    for _ in range(300):
        client.publish(PREFIX + "news", message)
        try:
            while heard := subscriber.get_message(timeout=0.1):
                if heard["data"] == message:
                    return
        except redis.ConnectionError:
            time.sleep(0.1)
    raise AssertionError("no message came")


def work(client, subscriber, number):
    for i in range(KEYS):
        assert client.incr(f"{PREFIX}{i}") == number
        assert client.get(f"{PREFIX}{i}") == str(number)
    client.rpush(PREFIX + "jobs", f"job {number}")
    assert client.blpop(PREFIX + "jobs")[1] == f"job {number}"
    hear(client, subscriber, f"message {number}")
    assert square.delay(number).get(timeout=30, disable_sync_subtasks=False) == number**2


def main():
    client = connect()
    subscriber = client.pubsub()
    subscriber.subscribe(PREFIX + "news")
    with start_worker(celery, perform_ping_check=False):
        try:
            for line in sys.stdin:
                if line.strip() == "read":
                    assert all(int(client.get(f"{PREFIX}{i}")) > 0 for i in range(KEYS))
                else:
                    work(client, subscriber, int(line))
                print("ok", file=sys.__stdout__, flush=True)
        except Exception:
            traceback.print_exc(file=sys.__stderr__)
            os._exit(1)
        os._exit(0)


main()
