"""The page's list of people, and each person's own page."""

import asyncio

import numpy as np
from aiohttp import web

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.names import clean_name, loose_key, resembling, search
from pyraface.edge.recognizer import Recognizer
from pyraface.edge.store.attendance import local
from pyraface.edge.store.directory import Directory
from pyraface.edge.store.history import Filter, History
from pyraface.edge.store.marks import Marks
from pyraface.edge.web.inputs import Fields, sample_from
from pyraface.edge.web.outputs import Json, jpeg_response, person_json, photo_json
from pyraface.edge.web.worker import Worker

LISTED = 120  # people; a search finds the rest


class PeopleRoutes:
    def __init__(self, worker: Worker, directory: Directory) -> None:
        self._work, self._directory, self._history = worker.run, directory, History(worker.recognizer.visits)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/people", self.people),
            web.get("/api/spelling", self.spelling),
            web.get("/api/person", self.person),
            web.post("/api/person/rename", self.rename),
            web.post("/api/person/merge", self.merge),
            web.post("/api/person/remove", self.remove),
            web.get("/api/photos/{id}.jpg", self.photo),
            web.post("/api/photos/remove", self.remove_photo),
        ]

    async def people(self, request: web.Request) -> web.Response:
        """Those whose name holds `q`; if there are none, those who may have been meant."""

        def listed(name: str) -> Json:
            seen = [local(visit.began) for visit in self._history.page(Filter(name), 1)]
            return person_json(self._directory.existing(name)) | {"seen": next(iter(seen), None)}

        def find(text: str) -> Json:
            names = self._directory.names()
            found = search(text, names)
            people, meant = list(map(listed, found[:LISTED])), [] if found else resembling(text, names)
            return {"people": people, "found": len(found), "total": len(names), "meant": meant}

        return web.json_response(await asyncio.to_thread(find, request.query.get("q", "").strip()))

    async def spelling(self, request: web.Request) -> web.Response:
        """Who has this `name`; if nobody does, whose differs only in accents and punctuation."""

        def check(name: str) -> Json:
            if entry := self._directory.entry(name):
                return {"name": entry.name, "exists": True, "alike": []}
            key = loose_key(name)
            alike = (self._directory.existing(other) for other in self._directory.names() if loose_key(other) == key)
            return {"name": name, "exists": False, "alike": list(map(person_json, alike))}

        return web.json_response(await asyncio.to_thread(check, clean_name(request.query.get("name", ""))))

    async def person(self, request: web.Request) -> web.Response:
        def describe(recognizer: Recognizer) -> Json:
            entry, marks = self._directory.existing(request.query.get("name", "")), Marks(recognizer.roster)
            photos = recognizer.roster.vectors(entry.name).items()
            return person_json(entry) | {
                "carried": self._directory.is_carried(entry.name),
                "samples": [photo_json(s) | {"quality": round(float(np.linalg.norm(v)), 2)} for s, v in photos],
                "marks": [photo_json(s) | {"was_photo": was} for s, was in marks.listed(entry.name).items()],
            }

        return web.json_response(await self._work(describe))

    async def rename(self, request: web.Request) -> web.Response:
        fields = await Fields.of(request)
        await self._work(lambda r: r.rename(fields.text("name"), fields.text("to")))
        return web.json_response({})

    async def merge(self, request: web.Request) -> web.Response:
        fields = await Fields.of(request)
        await self._work(lambda r: r.merge(fields.text("keep"), fields.text("other")))
        return web.json_response({})

    async def remove(self, request: web.Request) -> web.Response:
        fields = await Fields.of(request)
        await self._work(lambda r: r.remove(fields.text("name")))
        return web.json_response({})

    async def photo(self, request: web.Request) -> web.Response:
        sample = sample_from(request.match_info["id"])
        return jpeg_response(await asyncio.to_thread(self._directory.gallery.crop, sample))

    async def remove_photo(self, request: web.Request) -> web.Response:
        sample, gallery = sample_from((await Fields.of(request)).text("photo")), self._directory.gallery

        def drop() -> None:
            with gallery.database.writing():
                if (name := gallery.owner(sample)) is None:
                    raise PyrafaceError("that photo has been removed already")
                gallery.drop_samples([sample.id])
                if not self._directory.existing(name).photos:
                    raise PyrafaceError(f"it is the only photo of {name}; add another first, or delete them")

        await asyncio.to_thread(drop)
        return web.json_response({})
