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
from pyraface.edge.store.directory import Directory
from pyraface.edge.store.retention import Keeping
from pyraface.edge.web.apis.routes import api_routes
from pyraface.edge.web.attendance import AttendanceRoutes
from pyraface.edge.web.enrolling import EnrolRoutes
from pyraface.edge.web.guard import add_headers, guard
from pyraface.edge.web.history import HistoryRoutes
from pyraface.edge.web.live import LiveRoutes
from pyraface.edge.web.outputs import advice
from pyraface.edge.web.people import PeopleRoutes
from pyraface.edge.web.proxy import PROXY, allow_its_frame
from pyraface.edge.web.review import ReviewRoutes
from pyraface.edge.web.state import LiveState
from pyraface.edge.web.status import StatusRoutes
from pyraface.edge.web.worker import Worker

PAGE = Path(__file__).with_name("page")
FILES = {"/": PAGE / "index.html"} | {f"/page/{file.name}": file for file in PAGE.iterdir()}
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}

log = logging.getLogger(__name__)


def _explaining(recognizer: Recognizer) -> Any:
    titles = {
        str(recognizer.visits.database.path): "the history",
        str(recognizer.gallery.path): "the gallery",
        f"the bundle {recognizer.model.bundle.path}": "the model's bundle",
    }

    @web.middleware
    async def explain(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            return await handler(request)
        except PyrafaceError as error:
            return web.json_response({"error": advice(str(error), titles)}, status=400)

    return explain


async def _file(request: web.Request) -> web.FileResponse:
    file = FILES[request.path]
    return web.FileResponse(file, headers={"Content-Type": f"{TYPES[file.suffix]}; charset=utf-8"})


class Server(LiveState):
    """Serves a recognizer, which nothing else may use meanwhile. As a sink, it also shows any cameras."""

    def __init__(
        self,
        recognizer: Recognizer,
        host: str,
        port: int,
        token: str | None = None,
        cameras: Sequence[str] = (),
        keeping: Keeping = Keeping(),  # noqa: B008
        proxy: str | None = None,
    ) -> None:
        super().__init__(cameras)
        app = web.Application(middlewares=[guard(host, port, token), _explaining(recognizer)])
        app.on_response_prepare.extend([add_headers, allow_its_frame])
        app[PROXY] = proxy
        self._worker = worker = Worker(recognizer)
        directory, enrolling = Directory(recognizer.gallery, recognizer.roster.carried), EnrolRoutes(self, worker)
        app.add_routes(
            [
                *(web.get(path, _file) for path in FILES),
                *LiveRoutes(self).routes(),
                *StatusRoutes(self, recognizer, enrolling, locked=token is not None).routes(),
                *HistoryRoutes(recognizer.visits, directory, keeping).routes(),
                *AttendanceRoutes(recognizer.visits, directory).routes(),
                *PeopleRoutes(worker, directory).routes(),
                *ReviewRoutes(worker, directory).routes(),
                *enrolling.routes(),
                *api_routes(worker, token),
            ]
        )
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.2)
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._wait_for(self._runner.setup())
        try:
            self._wait_for(web.TCPSite(self._runner, host, port).start())
        except (OSError, UnicodeError) as error:
            self.close()
            cause = error.strerror if isinstance(error, OSError) else "that is no address"
            raise PyrafaceError(
                f"cannot listen on {host}:{port} ({cause}); choose another --web or --web-host"
            ) from None
        self.port = self._runner.addresses[0][1]
        log.info("the page is at http://%s:%d/", f"[{host}]" if ":" in host else host, self.port)

    def close(self) -> None:
        if self._runner.server is None:
            return
        self._wait_for(self._runner.cleanup())
        self._worker.close()
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _wait_for(self, job: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(job, self._loop).result()
