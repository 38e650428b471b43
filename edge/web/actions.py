"""The page's API: people and visits. Work on the gallery runs on one thread, with a recognizer of its own."""

import asyncio
import copy
import secrets
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import cache
from itertools import islice
from typing import Any, TypeVar

import numpy as np
from aiohttp import BodyPartReader, web

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.identity import guide
from pyraface.edge.identity.shots import Shot, shoot
from pyraface.edge.media.pictures import decode_picture, encode_picture
from pyraface.edge.names import clean_name, name_key
from pyraface.edge.recognizer import Recognizer
from pyraface.edge.web.state import LiveState, Seen

MAX_UPLOAD, MAX_PHOTOS = 100 * 2**20, 200  # for one photo, and in one upload
LISTED_PEOPLE = 200

Result = TypeVar("Result")


async def _fields(request: web.Request, *names: str) -> list[str]:
    try:
        body = await request.json()
        values = [body[name] for name in names]
        if all(isinstance(value, str) for value in values):
            return values
    except (ValueError, KeyError, TypeError):
        pass
    raise PyrafaceError(f"expected a JSON object with {' and '.join(names)} as text")


def _jpeg(crop: np.ndarray | None) -> web.Response:
    if crop is None:
        raise web.HTTPNotFound
    return web.Response(body=encode_picture(crop), content_type="image/jpeg")


class Actions:
    def __init__(self, state: LiveState, open_recognizer: Callable[[], Recognizer]) -> None:
        self.state, self._recognizer = state, cache(open_recognizer)  # opened when someone first uses the page
        self._worker = ThreadPoolExecutor(1)
        self._guide: guide.Guide | None = None
        self._doubted: dict[str, tuple[str, list[Shot]]] = {}

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/status", self.status),
            web.get("/api/people", self.people),
            web.get("/api/portrait", self.portrait),
            web.post("/api/rename", self.rename),
            web.post("/api/remove", self.remove),
            web.post("/api/enroll/upload", self.upload),
            web.post("/api/enroll/camera", self.capture),
            web.post("/api/enroll/insist", self.insist),
            web.get("/api/visits/{id}/thumbnail", self.thumbnail),
            web.post("/api/visits/{id}/name", self.name_visit),
            web.post("/api/visits/{id}/disown", self.disown),
        ]

    async def _work(self, job: Callable[[Recognizer], Result]) -> Result:
        return await asyncio.wrap_future(self._worker.submit(lambda: job(self._recognizer())))

    async def _enrol(self, name: str, shots: list[Shot], trust: bool = False) -> dict[str, Any]:
        """Where some photos seem to be of someone else, the answer has a ticket with which `insist` adds them."""
        untouched = copy.deepcopy(shots)
        result = await self._work(lambda r: r.enroll_shots(name, shots, trust))
        if not result.doubted:
            return asdict(result)
        ticket = secrets.token_hex(8)
        self._doubted = {ticket: (name, [kept for kept, shot in zip(untouched, shots) if shot.doubted])}
        return {**asdict(result), "ticket": ticket}

    async def insist(self, request: web.Request) -> web.Response:
        (ticket,) = await _fields(request, "ticket")
        if ticket not in self._doubted:
            raise PyrafaceError("those photos are no longer remembered; add them again")
        return web.json_response(await self._enrol(*self._doubted.pop(ticket), trust=True))

    def _visit(self, request: web.Request) -> Seen:
        for visit in list(self.state.visits):
            if str(visit.id) == request.match_info["id"]:
                return visit
        raise PyrafaceError("that visit is no longer remembered; wait for the next one")

    async def status(self, request: web.Request) -> web.Response:
        cameras = []
        for name in self.state.cameras:
            view = self.state.view(name)
            faces = [face.to_json() for face in view.faces] if view else []
            cameras.append({"name": name, "up": view is not None, "faces": faces})
        visits = [{**v.event.to_json(), "id": v.id, "name": v.name} for v in list(self.state.visits)]
        enrolling = self._guide and {"advice": self._guide.advice, "share": len(self._guide.shots) / guide.VIEWS}
        return web.json_response({"cameras": cameras, "visits": visits, "enrolling": enrolling})

    async def people(self, request: web.Request) -> web.Response:
        wanted = name_key(query) if (query := request.query.get("q", "").strip()) else ""
        everyone = await self._work(Recognizer.people)
        names = islice((name for name in everyone if not wanted or wanted in name_key(name)), LISTED_PEOPLE)
        return web.json_response(
            {"people": [{"name": n, "photos": everyone[n]} for n in names], "total": len(everyone)}
        )

    async def portrait(self, request: web.Request) -> web.Response:
        return _jpeg(await self._work(lambda r: r.gallery.portrait(request.query.get("name", ""))))

    async def thumbnail(self, request: web.Request) -> web.Response:
        return _jpeg(self._visit(request).event.crop)

    async def rename(self, request: web.Request) -> web.Response:
        old, new = await _fields(request, "name", "to")
        await self._work(lambda r: r.rename(old, new))
        for visit in self._visits_of(old):
            visit.name = clean_name(new)
        return web.json_response({})

    async def remove(self, request: web.Request) -> web.Response:
        (name,) = await _fields(request, "name")
        await self._work(lambda r: r.remove(name))
        for visit in self._visits_of(name):
            self.state.visits.remove(visit)
        return web.json_response({})

    def _visits_of(self, name: str) -> list[Seen]:
        return [visit for visit in list(self.state.visits) if visit.name and name_key(visit.name) == name_key(name)]

    async def name_visit(self, request: web.Request) -> web.Response:
        visit, (name,) = self._visit(request), await _fields(request, "name")
        crop = visit.event.crop
        if crop is None or visit.event.problem:
            raise PyrafaceError(f"this face is {visit.event.problem}")
        vector = await self._work(lambda r: r.model.embed_steadily(crop))
        result = await self._enrol(name, [Shot("this visit", [crop], [vector])])
        if not result["skipped"]:
            visit.name = result["name"]
        return web.json_response(result)

    async def disown(self, request: web.Request) -> web.Response:
        visit = self._visit(request)
        name, crop = visit.name, visit.event.crop
        if name is None or crop is None:
            raise PyrafaceError("that visit has no name to take back")
        await self._work(lambda r: r.disown(name, crop))
        visit.name = None
        return web.json_response({})

    async def upload(self, request: web.Request) -> web.Response:
        name = clean_name(request.query.get("name", ""))
        shots: list[Shot] = []
        if request.content_type != "multipart/form-data":
            raise PyrafaceError("expected photos as multipart/form-data")
        async for part in await request.multipart():
            if len(shots) == MAX_PHOTOS:
                raise PyrafaceError(f"more than the limit of {MAX_PHOTOS} photos at once; send fewer")
            if isinstance(part, BodyPartReader):
                shots.append(await self._shot(part))
        return web.json_response(await self._enrol(name, shots))

    async def _shot(self, part: BodyPartReader) -> Shot:
        source, content = part.filename or "photo", bytearray()
        while chunk := await part.read_chunk(2**18):
            content += chunk
            if len(content) > MAX_UPLOAD:
                raise PyrafaceError(f"{source}: larger than the limit of {MAX_UPLOAD >> 20} MB; scale it down")
        try:
            return await self._work(lambda r: shoot(r.model, decode_picture(content), source))
        except PyrafaceError as error:
            return Shot(source, problem=str(error))

    async def capture(self, request: web.Request) -> web.Response:
        name, camera = await _fields(request, "name", "camera")
        name, model = clean_name(name), await self._work(lambda r: r.model)
        if self._guide:
            raise PyrafaceError("someone else is being enrolled; wait a moment")
        self._guide = session = guide.Guide(model, camera)
        try:
            deadline = time.monotonic() + guide.SECONDS
            while not session.done and time.monotonic() < deadline:
                if (view := self.state.view(camera)) is None:
                    raise PyrafaceError(f"{camera} gives no frames; check its connection")
                await asyncio.wrap_future(self._worker.submit(session.offer, view.picture))
                await asyncio.sleep(guide.PAUSE)
        finally:
            self._guide = None
        return web.json_response(await self._enrol(name, session.result()))
