"""The one thread on which the server uses its recognizer."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from pyraface.edge.recognizer import Recognizer

Result = TypeVar("Result")


class Worker:
    def __init__(self, recognizer: Recognizer) -> None:
        self.recognizer, self._thread = recognizer, ThreadPoolExecutor(1)

    async def run(self, job: Callable[[Recognizer], Result]) -> Result:
        return await asyncio.wrap_future(self._thread.submit(job, self.recognizer))

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
