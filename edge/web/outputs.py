"""Records and messages as the page is given them. Every address is relative, so that it works under a path prefix."""

import re
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

import numpy as np
from aiohttp import web

from pyraface.edge.media.pictures import encode_picture
from pyraface.edge.store.attendance import local
from pyraface.edge.store.directory import Entry
from pyraface.edge.store.gallery import Sample
from pyraface.edge.store.visits import Record

Json = dict[str, Any]


def sample_id(sample: Sample) -> str:
    return f"{sample.id}-{sample.digest.hex()}"


def photo_json(sample: Sample) -> Json:
    return {"id": sample_id(sample), "picture": f"api/photos/{sample_id(sample)}.jpg"}


def person_json(entry: Entry) -> Json:
    picture = entry.portrait and photo_json(entry.portrait)["picture"]
    return {"name": entry.name, "photos": entry.photos, "picture": picture}


def visit_json(visit: Record) -> Json:
    """`began` is by the device's clock, as attendance is. `kind` is as it stands after any correction."""
    return {
        "id": visit.key,
        "kind": "recognized" if visit.name else "spoof" if visit.kind == "spoof" else "unknown",
        "name": visit.name,
        "began": local(visit.began),
        "seconds": visit.ended and round(visit.ended - visit.began),
        "camera": visit.camera,
        "live": None if visit.live is None else bool(visit.live),
        "resembles": visit.resembles,
        "corrected": bool(visit.corrected),
        "picture": visit.picture and f"api/visits/{quote(visit.key, safe='')}.jpg?size={visit.picture}",
        "enrollable": visit.enrollable,
        "problem": visit.problem,
    }


def jpeg_response(picture: bytes | np.ndarray | None) -> web.Response:
    if picture is None:
        raise web.HTTPNotFound
    jpeg = picture if isinstance(picture, bytes) else encode_picture(picture)
    return web.Response(body=jpeg, content_type="image/jpeg")


def advice(message: str, titles: dict[str, str]) -> str:
    """A message without the device's paths, or remedies for the command line. `titles` says what to call some paths."""
    for path, title in titles.items():
        message = message.replace(path, title)
    message = re.sub(r"(?<!\S)(?:/|[A-Z]:\\)[^\s:;]+", lambda path: PurePath(path[0]).name, message)
    return re.sub(r"(?:, or |; )(?:(?!, or )[^;])*(?: --[a-z]|`)[^;]*", "", message)
