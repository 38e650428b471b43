"""What the two protocols share: the key, the limit on waiting requests, and how a refusal becomes an answer."""

import hmac
from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from pyraface.edge.errors import PyrafaceError

ROOM = 16  # requests that are being read, waiting or worked on

Json = dict[str, Any]
Answering = Callable[[web.Request], Awaitable[Json | list[Json] | web.Response]]


class Refusal(PyrafaceError):
    def __init__(self, message: str, status: int = 400, code: int = 0) -> None:
        """`code` is CompreFace's."""
        super().__init__(message)
        self.status, self.code = status, code


class Gate:
    def __init__(self, token: str | None) -> None:
        self._token, self._admitted = token, 0

    def check(self, key: str | None) -> None:
        """Without a token the server is on loopback, and any key will do."""
        if self._token is None:
            return
        if not hmac.compare_digest(*(text.encode(errors="replace") for text in (key or "", self._token))):
            raise Refusal("Incorrect api key; give this device's token", 401, 10 if key else 20)

    def handler(self, answer: Answering, explain: Callable[[Refusal], Json]) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            self._admitted += 1
            try:
                if self._admitted > ROOM:
                    raise Refusal(f"more than {ROOM} requests are waiting; try again in a moment", 429)
                result = await answer(request)
                return result if isinstance(result, web.Response) else web.json_response(result)
            except PyrafaceError as error:
                refusal = error if isinstance(error, Refusal) else Refusal(str(error))
                headers = {"Retry-After": "1"} if refusal.status == 429 else None
                return web.json_response(explain(refusal), status=refusal.status, headers=headers)
            finally:
                self._admitted -= 1

        return handle
