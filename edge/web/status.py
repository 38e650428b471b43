"""What the page asks for every second. It waits for neither the store nor the model, so it is always quick."""

from datetime import date

from aiohttp import web

from pyraface.edge.recognizer import Recognizer
from pyraface.edge.store.attendance import local
from pyraface.edge.web.enrolling import EnrolRoutes
from pyraface.edge.web.outputs import Json
from pyraface.edge.web.proxy import is_proxied
from pyraface.edge.web.state import LiveState


class StatusRoutes:
    def __init__(self, state: LiveState, recognizer: Recognizer, enrolling: EnrolRoutes, locked: bool) -> None:
        """`locked` says that the page has a token."""
        self.state, self._enrolling, self._locked = state, enrolling, locked
        self._stores = recognizer.gallery.database, recognizer.visits.database

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/api/status", self.status)]

    async def status(self, request: web.Request) -> web.Response:
        guide = self._enrolling.guide
        return web.json_response(
            {
                "cameras": list(map(self._camera, self.state.cameras)),
                "stamp": " ".join(store.stamp() for store in self._stores),
                "today": date.today().isoformat(),
                "enrolling": guide and {"advice": guide.advice, "share": guide.progress},
                "locked": self._locked and not is_proxied(request),
            }
        )

    def _camera(self, name: str) -> Json:
        view, seen = self.state.view(name), self.state.last_seen.get(name)
        faces = [face.to_json() for face in view.faces] if view else []
        return {"name": name, "up": view is not None, "faces": faces, "seen": None if view else seen and local(seen)}
