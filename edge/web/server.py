"""The web server, on a thread of its own."""

import asyncio
import logging
import threading
from collections.abc import Coroutine, Sequence
from pathlib import Path
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.recognizer import Recognizer
from pyraface.edge.web.actions import Actions
from pyraface.edge.web.guard import add_headers, guard
from pyraface.edge.web.live import LiveRoutes
from pyraface.edge.web.state import LiveState
from pyraface.edge.web.worker import Worker

FILES = {"/": "index.html", "/style.css": "style.css", "/page.js": "page.js"}

log = logging.getLogger(__name__)


@web.middleware
async def _explain(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except PyrafaceError as error:
        return web.json_response({"error": str(error)}, status=400)


async def _file(request: web.Request) -> web.FileResponse:
    return web.FileResponse(Path(__file__).with_name(FILES[request.path]))


class Server(LiveState):
    """Serves a recognizer, which nothing else may use meanwhile. As a sink, it also shows any cameras."""

    def __init__(
        self, recognizer: Recognizer, host: str, port: int, token: str | None = None, cameras: Sequence[str] = ()
    ) -> None:
        super().__init__(cameras)
        app = web.Application(middlewares=[guard(host, port, token), _explain])
        app.on_response_prepare.append(add_headers)
        app.add_routes([web.get(path, _file) for path in FILES])
        self._worker = Worker(recognizer)
        app.add_routes([*LiveRoutes(self).routes(), *Actions(self, self._worker).routes()])
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.2)
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._wait_for(self._runner.setup())
        try:
            self._wait_for(web.TCPSite(self._runner, host, port).start())
        except OSError as error:
            self.close()
            raise PyrafaceError(f"cannot listen on {host}:{port} ({error.strerror}); choose another --web") from None
        self.port = self._runner.addresses[0][1]
        log.info("the page is at http://%s:%d/", f"[{host}]" if ":" in host else host, self.port)

    def close(self) -> None:
        self._wait_for(self._runner.cleanup())
        self._worker.close()
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _wait_for(self, job: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(job, self._loop).result()
