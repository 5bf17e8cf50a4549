"""What pytest-benchmark records: the operation alone, on the clock that suits it."""

import statistics
import time


class Stopwatch:
    """pytest-benchmark's timer. Each test uses it once."""

    def __init__(self):
        self.benchmark = None
        self._clock = time.perf_counter
        self.__name__ = "stopwatch"

    def __call__(self):
        return self._clock()

    def time(self, operation, *, clock=time.process_time, rounds=1, before_each=None):
        """Returns the median seconds. A peer takes its turn in `before_each`, which is not timed."""
        self._clock = clock
        self.benchmark.pedantic(operation, setup=before_each, rounds=rounds)
        return self.benchmark.stats.stats.median

    def record(self, seconds):
        """For operations that another process has timed, or that overlap."""
        readings, elapsed = iter(seconds), [0.0]
        return self.time(
            lambda: elapsed.append(elapsed.pop() + next(readings)), clock=lambda: elapsed[0], rounds=len(seconds)
        )


def cpu_seconds(function, *arguments):
    began = time.process_time()
    function(*arguments)
    return time.process_time() - began


def centiles_in_ms(seconds):
    """The 99th percentile, and words for the rest."""
    centiles = statistics.quantiles([it * 1e3 for it in seconds], n=100, method="inclusive")
    return centiles[98], f" (median {centiles[49]:.1f}, of {len(seconds):,})"
