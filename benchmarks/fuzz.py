"""Fuzz the parsers that we wrote, with a cap on each case's time and memory. Linux only.

    python -m benchmarks.fuzz [SECONDS_EACH]

The exit status is 1 if a case ends in anything but its parser's own error.
"""

import itertools
import resource
import signal
import sys
import time
from collections import Counter

import psutil

from tests.fuzz.fuzzers import FUZZERS

FIRST_SEED = 10_000
CASE_S, EXTRA_MB = 5, 256


def too_long(*_):
    raise TimeoutError(f"over {CASE_S} s")


def main(seconds=60):
    signal.signal(signal.SIGPROF, too_long)
    failures = 0
    for name, fuzzer in FUZZERS.items():
        limit = psutil.Process().memory_info().vms + EXTRA_MB * 2**20
        resource.setrlimit(resource.RLIMIT_AS, (limit, resource.RLIM_INFINITY))
        outcomes, slowest_s, stop_s = Counter(), 0, time.process_time() + float(seconds)
        for seed in itertools.count(FIRST_SEED):
            if (began_s := time.process_time()) > stop_s:
                break
            signal.setitimer(signal.ITIMER_PROF, CASE_S)
            try:
                outcomes[fuzzer(seed)] += 1
            except Exception as error:
                outcomes["FAILED"] += 1
                if outcomes["FAILED"] <= 10:
                    print(f"{name}({seed}): {error!r:.200}")
            slowest_s = max(slowest_s, time.process_time() - began_s)
        print(f"{name}: {dict(outcomes)}; the slowest took {slowest_s:.2f} s", flush=True)
        failures += outcomes["FAILED"]
    signal.setitimer(signal.ITIMER_PROF, 0)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
