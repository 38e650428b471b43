"""The page's API: people and visits."""

import asyncio
import copy
import secrets
from dataclasses import asdict
from datetime import datetime, timezone
from itertools import islice
from typing import Any

import numpy as np
from aiohttp import BodyPartReader, web

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.identity.guide import Guide
from pyraface.edge.identity.shots import Shot, shoot
from pyraface.edge.media.pictures import decode_picture, encode_picture
from pyraface.edge.names import clean_name, name_key
from pyraface.edge.recognizer import Recognizer
from pyraface.edge.store.visits import Record
from pyraface.edge.web.state import LiveState
from pyraface.edge.web.worker import Worker

MAX_UPLOAD, MAX_PHOTOS = 100 * 2**20, 200  # for one photo, and in one upload
LISTED_PEOPLE = 200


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


def _listed(visit: Record) -> dict[str, Any]:
    time = datetime.fromtimestamp(visit.began, timezone.utc).isoformat(timespec="milliseconds")
    return {"id": visit.key, "event": visit.kind, "name": visit.name, "time": time, "camera": visit.camera}


class Actions:
    def __init__(self, state: LiveState, worker: Worker) -> None:
        self.state, self._work, self._visits = state, worker.run, worker.recognizer.visits
        self._guide: Guide | None = None
        self._doubted: dict[str, tuple[str, list[Shot], str | None]] = {}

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

    async def _enrol(
        self, name: str, shots: list[Shot], visit: str | None = None, trust: bool = False
    ) -> dict[str, Any]:
        """Where some photos seem to be of someone else, the answer has a ticket with which `insist` adds them."""
        untouched = copy.deepcopy(shots)
        result = await self._work(lambda r: r.enroll_shots(name, shots, trust))
        if visit and not result.skipped:
            await self._work(lambda r: r.correct(visit, result.name))
        if not result.doubted:
            return asdict(result)
        ticket = secrets.token_hex(8)
        self._doubted = {ticket: (name, [kept for kept, shot in zip(untouched, shots) if shot.doubted], visit)}
        return {**asdict(result), "ticket": ticket}

    async def insist(self, request: web.Request) -> web.Response:
        (ticket,) = await _fields(request, "ticket")
        if ticket not in self._doubted:
            raise PyrafaceError("those photos are no longer remembered; add them again")
        return web.json_response(await self._enrol(*self._doubted.pop(ticket), trust=True))

    async def _visit(self, request: web.Request) -> tuple[Record, np.ndarray]:
        key = request.match_info["id"]
        visit, crop = await asyncio.to_thread(lambda: (self._visits.find(key), self._visits.thumbnail(key)))
        if visit is None or crop is None:
            raise PyrafaceError("that visit is no longer remembered; wait for the next one")
        return visit, crop

    async def status(self, request: web.Request) -> web.Response:
        cameras = []
        for name in self.state.cameras:
            view = self.state.view(name)
            faces = [face.to_json() for face in view.faces] if view else []
            cameras.append({"name": name, "up": view is not None, "faces": faces})
        visits = list(map(_listed, await asyncio.to_thread(self._visits.select, "ORDER BY v.id DESC LIMIT 48")))
        enrolling = self._guide and {"advice": self._guide.advice, "share": self._guide.progress}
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
        return _jpeg((await self._visit(request))[1])

    async def rename(self, request: web.Request) -> web.Response:
        old, new = await _fields(request, "name", "to")
        await self._work(lambda r: r.rename(old, new))
        return web.json_response({})

    async def remove(self, request: web.Request) -> web.Response:
        (name,) = await _fields(request, "name")
        await self._work(lambda r: r.remove(name))
        return web.json_response({})

    async def name_visit(self, request: web.Request) -> web.Response:
        (visit, crop), (name,) = await self._visit(request), await _fields(request, "name")
        if visit.problem:
            raise PyrafaceError(f"this face is {visit.problem}")
        vector = await self._work(lambda r: r.model.embed_steadily(crop))
        return web.json_response(await self._enrol(name, [Shot("this visit", [crop], [vector])], visit.key))

    async def disown(self, request: web.Request) -> web.Response:
        visit, crop = await self._visit(request)
        if (name := visit.name) is None:
            raise PyrafaceError("that visit has no name to take back")
        await self._work(lambda r: r.disown(name, crop))
        await self._work(lambda r: r.correct(visit.key, None))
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
        name, model = clean_name(name), await self._work(lambda r: r.model.copy())
        if self._guide:
            raise PyrafaceError("someone else is being enrolled; wait a moment")

        def newest() -> np.ndarray:
            if (view := self.state.view(camera)) is None:
                raise PyrafaceError(f"{camera or 'the camera'} gives no frames; check its connection")
            return view.picture

        self._guide = Guide(model, camera)
        try:
            shots = await asyncio.to_thread(self._guide.capture, newest)
        finally:
            self._guide = None
        return web.json_response(await self._enrol(name, shots))
