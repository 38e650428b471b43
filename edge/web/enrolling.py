"""Adding photos from the page, in two steps: faces are found in uploads or at a camera, and then enrolled by name.

So each file gets its own answer, and a capture that is cancelled, or whose page is closed, enrols nobody.
"""

import asyncio
import base64
import secrets
from dataclasses import replace

import numpy as np
from aiohttp import web

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.identity.enrolment import sort_out
from pyraface.edge.identity.guide import Guide
from pyraface.edge.identity.likeness import plainly_one
from pyraface.edge.identity.matching import Matcher
from pyraface.edge.identity.shots import Shot, shoot
from pyraface.edge.media.pictures import encode_picture, open_picture
from pyraface.edge.media.rasters import Raster
from pyraface.edge.names import clean_name, name_key
from pyraface.edge.recognizer import Recognizer
from pyraface.edge.web.inputs import Fields
from pyraface.edge.web.outputs import Json
from pyraface.edge.web.state import LiveState
from pyraface.edge.web.worker import Worker

MAX_UPLOAD, MAX_PHOTOS = 100 * 2**20, 200  # for one photo, and enrolled at once
MAX_WAITING = 5 * MAX_PHOTOS  # faces, of which the oldest go first
WAIT = 1800  # seconds for which faces wait in memory for their name
UPLOADS, STALLED = 2, 30  # at a time; and the seconds without a byte after which one gives up its turn


class EnrolRoutes:
    def __init__(self, state: LiveState, worker: Worker) -> None:
        self.state, self._work = state, worker.run
        self.guide: Guide | None = None
        self._waiting: dict[str, Shot] = {}
        self._turns = asyncio.Semaphore(UPLOADS)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/api/shots/upload", self.upload),
            web.post("/api/shots/capture", self.capture),
            web.post("/api/enroll", self.enroll),
        ]

    async def upload(self, request: web.Request) -> web.Response:
        """The body is one picture file."""
        async with self._turns:
            content = bytearray()
            try:
                while chunk := await asyncio.wait_for(request.content.readany(), STALLED):
                    content += chunk
                    if len(content) > MAX_UPLOAD:
                        raise PyrafaceError(f"larger than the limit of {MAX_UPLOAD >> 20} MB; scale it down")
            except (asyncio.TimeoutError, ConnectionError):
                raise PyrafaceError("the upload broke off; try again") from None
            shot = await self._work(lambda r: shoot(r.model, open_picture(content), secrets.token_hex(8)))
        return web.json_response(self._keep(shot))

    async def capture(self, request: web.Request) -> web.Response:
        """It stops as soon as the request is dropped."""
        camera = (await Fields.of(request)).text("camera")
        model, matcher = await self._work(lambda r: (r.model.copy(), r.roster.matcher()))
        if self.guide:
            raise PyrafaceError("someone else is being added at a camera; wait a moment")

        def newest() -> Raster:
            if request.transport is None:
                raise PyrafaceError("cancelled")
            if (view := self.state.view(camera)) is None:
                raise PyrafaceError(f"{camera or 'the camera'} gives no picture; check its connection")
            return view.picture

        self.guide = Guide(model, matcher, camera)
        try:
            shots = await asyncio.to_thread(self.guide.capture, newest)
        finally:
            self.guide = None
        return web.json_response({"shots": list(map(self._keep, shots))})

    async def enroll(self, request: web.Request) -> web.Response:
        """Each shot is `added`, `repeated`, `refused` or `doubted`. With `sure`, none is doubted."""
        fields = await Fields.of(request)
        name, ids = clean_name(fields.text("name")), fields.texts("shots")
        if len(ids) > MAX_PHOTOS:
            raise PyrafaceError(f"more than the limit of {MAX_PHOTOS} photos at once; send fewer")
        if not self._waiting.keys() >= set(ids):
            raise PyrafaceError("those photos are no longer remembered; add them again")
        shots = [replace(self._waiting[one]) for one in ids]
        results = dict(zip(ids, await self._work(lambda r: _enrol(r, name, shots, fields.flag("sure")))))
        for one in (one for one in ids if results[one]["state"] != "doubted"):
            self._waiting.pop(one, None)
        return web.json_response({"results": results})

    def _keep(self, shot: Shot) -> Json:
        if shot.problem:
            raise PyrafaceError(shot.problem)
        self._waiting[key := secrets.token_hex(8)] = shot
        asyncio.get_running_loop().call_later(WAIT, self._waiting.pop, key, None)
        while sum(len(kept.crops) for kept in self._waiting.values()) > MAX_WAITING:
            del self._waiting[next(iter(self._waiting))]
        return {"id": key, "picture": _inline(shot.crops[0])}


def _doubt(matcher: Matcher, name: str, vector: np.ndarray) -> str | None:
    """Why to ask before this face joins this person's photos. A wrong one would misname its owner from then on."""
    named, person = matcher.match(vector).name, matcher.find(name)
    if named and name_key(named) != name_key(name):
        return f"this seems to be {named}, who is enrolled already"
    if person and not (named and plainly_one(matcher.calibration, [vector], person.template)[0]):
        return f"this does not clearly match the other photos of {name}"
    return None


def _enrol(recognizer: Recognizer, name: str, shots: list[Shot], sure: bool) -> list[Json]:
    matcher, results = recognizer.roster.matcher(), []
    sort_out(name, shots, matcher, sure)
    for shot in () if sure else shots:
        if shot.doubted or not shot.problem:
            other = "this does not match the other photos" if shot.doubted else None
            if reason := _doubt(matcher, name, shot.vectors[0]) or other:
                shot.doubt(reason)
    with recognizer.gallery.database.writing():
        for shot in shots:
            if shot.problem:
                state = "doubted" if shot.doubted else "refused"
            else:
                added = recognizer.enroll_shots(name, [replace(shot, crowded=False)], trust=True).added
                state = "added" if added else "repeated"
            results.append({"state": state, "reason": shot.problem, "picture": _inline(shot.crops[0])})
    return results


def _inline(crop: np.ndarray) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(encode_picture(crop)).decode()
