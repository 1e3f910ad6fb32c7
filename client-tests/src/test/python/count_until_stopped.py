"""Counts on eight threads until standard input ends, and prints the requests that succeeded and that failed."""
import sys
import threading

import redis

client = redis.Redis(port=int(sys.argv[1]), host="127.0.0.1")
stopped = threading.Event()
outcomes = []


def count():
    while not stopped.wait(0.005):
        try:
            client.incr("n")
            outcomes.append(True)
        except redis.RedisError:
            outcomes.append(False)


threads = [threading.Thread(target=count) for _ in range(8)]
for thread in threads:
    thread.start()
sys.stdin.read()
stopped.set()
for thread in threads:
    thread.join()
print(outcomes.count(True), outcomes.count(False))
