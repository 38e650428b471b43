"""The page's history of visits, and what is kept of them."""

import asyncio
import math

from aiohttp import web

from pyraface.edge.defaults import STRANGER_DAYS
from pyraface.edge.errors import PyrafaceError
from pyraface.edge.store.attendance import ONE_DAY, midnight, parse_date
from pyraface.edge.store.directory import Directory
from pyraface.edge.store.history import Filter, History
from pyraface.edge.store.retention import Keeping
from pyraface.edge.store.visits import Visits
from pyraface.edge.web.inputs import Fields
from pyraface.edge.web.outputs import Json, jpeg_response, visit_json

PAGE = 60  # visits


class HistoryRoutes:
    def __init__(self, visits: Visits, directory: Directory, keeping: Keeping) -> None:
        self._directory = directory
        self._visits, self._history, self._keeping = visits, History(visits), keeping

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/visits", self.page),
            web.get("/api/visits/{id}.jpg", self.thumbnail),
            web.get("/api/history", self.summary),
            web.post("/api/history/erase", self.erase),
        ]

    async def page(self, request: web.Request) -> web.Response:
        """`before` takes an answer's `more`, and `until` a date."""
        only = Filter(*(request.query.get(field, "").strip() for field in Filter._fields))
        visits = await asyncio.to_thread(self._history.page, only, PAGE + 1, _start(request))
        more = f"{visits[PAGE - 1].began!r} {visits[PAGE - 1].row}" if len(visits) > PAGE else None
        return web.json_response({"visits": list(map(visit_json, visits[:PAGE])), "more": more})

    async def thumbnail(self, request: web.Request) -> web.Response:
        return jpeg_response(await asyncio.to_thread(self._visits.jpeg, request.match_info["id"]))

    async def summary(self, request: web.Request) -> web.Response:
        return web.json_response(await asyncio.to_thread(self._summary))

    async def erase(self, request: web.Request) -> web.Response:
        if (what := (await Fields.of(request)).text("what")) not in ("pictures", "visits"):
            raise PyrafaceError("say what to erase: pictures or visits")
        await asyncio.to_thread(self._history.erase, pictures_only=what == "pictures")
        return web.json_response({})

    def _summary(self) -> Json:
        days = self._visits.period()
        periods = {"days": days if days < math.inf else None, "stranger_days": min(days, STRANGER_DAYS)}
        choices = {"cameras": self._history.cameras(), "kinds": self._history.kinds()}
        return {"keeping": self._keeping._asdict() | periods, "people": self._directory.names(), **choices}


def _start(request: web.Request) -> tuple[float, int] | None:
    if before := request.query.get("before"):
        try:
            began, row = before.split()
            return float(began), int(row) % 2**63
        except ValueError:
            raise PyrafaceError("before takes the value of an earlier answer's more") from None
    until = request.query.get("until")
    return (midnight(parse_date(until) + ONE_DAY), 0) if until else None
