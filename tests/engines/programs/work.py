"""Work for each engine: `python work.py ENGINE healthy|stuck SECONDS`.

When it is healthy, one member talks for that long while the others are silent. When it is stuck, none does.
"""

import os
import sys
import threading
import time

ENGINE, STATE, SECONDS = sys.argv[1:]


def step(_=None):
    if STATE == "stuck":
        threading.Event().wait()
    for second in range(int(SECONDS)):
        os.write(2, f"step {second}\n".encode())
        time.sleep(1)
    return 1


def on_dask():
    from distributed import Client

    assert Client(timeout=120).submit(step).result() == 1


def on_spark():
    from pyspark import SparkContext

    with SparkContext() as context:
        context.setLogLevel("ERROR")
        assert context.parallelize([0], 1).map(step).sum() == 1


{"dask": on_dask, "spark": on_spark}[ENGINE]()
