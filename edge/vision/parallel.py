"""Work on many pictures, spread over the cores."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from pyraface.edge.cores import CORES
from pyraface.edge.vision.model import Model

WORKERS = min(CORES, 8)

Given = TypeVar("Given")
Made = TypeVar("Made")


def on_all_cores(model: Model, work: Callable[[Model, Given], Made], jobs: Iterable[Given]) -> Iterator[Made]:
    """`work(model, job)` for each job, in order. Each thread has a copy of the model, and few jobs run ahead."""
    local = threading.local()

    def run(job: Given) -> Made:
        if not hasattr(local, "model"):
            local.model = model.copy()
        return work(local.model, job)

    with ThreadPoolExecutor(WORKERS) as pool:
        pending: deque[Future[Made]] = deque()
        for job in jobs:
            pending.append(pool.submit(run, job))
            if len(pending) > 2 * WORKERS:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
