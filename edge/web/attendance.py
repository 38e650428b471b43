"""The page's attendance sheet."""

import asyncio
import io
from collections.abc import Iterator
from itertools import islice

from aiohttp import web

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.store.attendance import Attendance, Day, correct_day, parse_date, write_csv
from pyraface.edge.store.directory import Directory
from pyraface.edge.store.visits import Visits
from pyraface.edge.web.inputs import Fields

MAX_SHOWN, MAX_EXPORTED = 20_000, 500_000  # rows


class AttendanceRoutes:
    def __init__(self, visits: Visits, directory: Directory) -> None:
        self._visits, self._directory = visits, directory

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/attendance", self.sheet),
            web.get("/api/attendance.csv", self.export),
            web.post("/api/attendance", self.correct),
        ]

    async def sheet(self, request: web.Request) -> web.Response:
        def respond() -> web.Response:
            return web.json_response({"columns": Day._fields, "rows": list(self._rows(request, MAX_SHOWN))})

        return await asyncio.to_thread(respond)

    async def export(self, request: web.Request) -> web.Response:
        content = io.BytesIO()
        file = io.TextIOWrapper(content, "utf-8-sig", newline="", write_through=True)  # Excel needs the mark
        await asyncio.to_thread(write_csv, self._rows(request, MAX_EXPORTED), Day._fields, file)
        saved = {"Content-Disposition": 'attachment; filename="attendance.csv"'}
        return web.Response(body=content.getvalue(), content_type="text/csv", charset="utf-8", headers=saved)

    async def correct(self, request: web.Request) -> web.Response:
        fields = await Fields.of(request)
        name, day, times = fields.text("name"), parse_date(fields.text("date")), fields.text("times")
        await asyncio.to_thread(lambda: correct_day(self._visits, self._directory.existing(name).name, day, times))
        return web.json_response({})

    def _rows(self, request: web.Request, most: int) -> Iterator[Day]:
        first, last = (parse_date(request.query.get(end, "")) for end in ("from", "to"))
        rows = Attendance([self._visits], first, last).each_day(self._directory.names(enrolled=True))
        yield from islice(rows, most)
        if next(rows, None):
            raise PyrafaceError(f"that is more than {most:,} rows; choose fewer days")
