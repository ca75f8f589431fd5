"""Steps of fixed work, about 10 ms and ten lines each, in every other second. Its twin takes the seconds between."""

import sys
import time

turn, end, work = int(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3])
durations: list[float] = []
while (now := time.time()) < end:
    if int(now) % 2 != turn or now % 1 > 0.95 or now < end - 40:
        time.sleep(0.02)
        continue
    start = time.perf_counter()
    for part in range(10):
        sum(range(work))
        print(f"step {len(durations)} loss 0.1234, part {part} of a line that is as long as most are", flush=True)
    durations.append(time.perf_counter() - start)
print(f"result {sum(durations) / len(durations)} {len(durations) * 10 / sum(durations)}", flush=True)
time.sleep(60)
