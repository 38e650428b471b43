"""The page's offers and corrections: everything by which a visit changes the gallery."""

import asyncio

from aiohttp import web

from pyraface.edge.recognizer import Recognizer
from pyraface.edge.store.directory import Directory
from pyraface.edge.store.review import Review
from pyraface.edge.web.corrections import Correction, undo
from pyraface.edge.web.inputs import Fields, sample_from
from pyraface.edge.web.outputs import Json, person_json, photo_json, sample_id, visit_json
from pyraface.edge.web.worker import Worker


class ReviewRoutes:
    def __init__(self, worker: Worker, directory: Directory) -> None:
        self._work, self._directory, self._visits = worker.run, directory, worker.recognizer.visits
        self._review = Review(worker.recognizer.roster, self._visits)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/review", self.review),
            web.post("/api/review/decline", self.decline),
            web.post("/api/review/add", self.add),
            web.post("/api/corrections/preview", self.preview),
            web.post("/api/corrections", self.correct),
            web.post("/api/corrections/undo", self.undo),
        ]

    async def review(self, request: web.Request) -> web.Response:
        def offers(_: Recognizer) -> Json:
            return {
                kind: [{"visits": list(map(visit_json, o.visits)), "person": self._person(o.name)} for o in found]
                for kind, found in (("strangers", self._review.strangers()), ("photos", self._review.new_photos()))
            }

        return web.json_response(await self._work(offers))

    async def decline(self, request: web.Request) -> web.Response:
        await asyncio.to_thread(self._visits.decline, (await Fields.of(request)).texts("visits"))
        return web.json_response({})

    async def add(self, request: web.Request) -> web.Response:
        """A visit that has the right name already becomes one of its person's photos."""
        fields = await Fields.of(request)
        await asyncio.to_thread(self._directory.existing, fields.text("name"))
        added = await self._work(lambda r: _correction(r, fields).add_photos())
        await self.decline(request)  # one that proves to be a copy is not offered again either
        return web.json_response({"added": added})

    async def preview(self, request: web.Request) -> web.Response:
        """What the same request would do to the gallery, so that the page can ask first."""
        fields = await Fields.of(request)

        def describe(recognizer: Recognizer) -> Json:
            correction = _correction(recognizer, fields)
            misfiled = correction.misfiled.items()
            return {
                "holder": self._person(correction.holder),
                "misfiled": [photo_json(photo) | {"plainly": plainly} for photo, plainly in misfiled],
                "unlike": self._person(correction.name) if correction.unlike else None,
            }

        return web.json_response(await self._work(describe))

    async def correct(self, request: web.Request) -> web.Response:
        """`take` has those of the preview's `misfiled` photos that the user agrees on."""
        fields = await Fields.of(request)
        take = list(map(sample_from, fields.texts("take")))
        done = await self._work(lambda r: _correction(r, fields).apply(take))
        return web.json_response(done._asdict() | {"mark": done.mark and sample_id(done.mark)})

    async def undo(self, request: web.Request) -> web.Response:
        mark = sample_from((await Fields.of(request)).text("mark"))
        await self._work(lambda r: undo(r, mark))
        return web.json_response({})

    def _person(self, name: str | None) -> Json | None:
        entry = self._directory.entry(name) if name else None
        return entry and person_json(entry)


def _correction(recognizer: Recognizer, fields: Fields) -> Correction:
    return Correction(recognizer, fields.texts("visits"), fields.optional("name"))
