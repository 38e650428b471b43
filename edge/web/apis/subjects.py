"""CompreFace's subjects and their examples, which are the gallery's people and their photos."""

from collections.abc import Mapping
from typing import NamedTuple
from uuid import UUID

from aiohttp import web

from pyraface.edge.media.pictures import encode_picture
from pyraface.edge.names import clean_name, name_key
from pyraface.edge.recognizer import Recognizer
from pyraface.edge.store.directory import Directory
from pyraface.edge.store.examples import Example, Examples
from pyraface.edge.vectors import unit
from pyraface.edge.web.apis.faces import enrol
from pyraface.edge.web.apis.forms import Form, number
from pyraface.edge.web.apis.gate import Json, Refusal

MOST = 2**31 - 1  # for a count in a query


class Call(NamedTuple):
    path: Mapping[str, str]
    query: Mapping[str, str]
    form: Form


def listed(recognizer: Recognizer, call: Call) -> Json:
    return {"subjects": Directory(recognizer.gallery, recognizer.roster.carried).names()}


def add(recognizer: Recognizer, call: Call) -> Json:
    if recognizer.roster.knows(name := _name(call.form.text("subject"))):
        raise Refusal("Subject already exists", code=43)
    Examples(recognizer.gallery).add_name(name)
    return {"subject": name}


def rename(recognizer: Recognizer, call: Call) -> Json:
    """To a name that is taken, it merges the two."""
    old, new = _existing(recognizer, call), _name(call.form.text("subject"))
    if name_key(old) != name_key(new) and recognizer.roster.knows(new):
        recognizer.merge(new, old)
    else:
        recognizer.rename(old, new)
    return {"updated": old != new}


def remove(recognizer: Recognizer, call: Call) -> Json:
    recognizer.remove(name := _existing(recognizer, call))
    return {"subject": name}


def remove_all(recognizer: Recognizer, call: Call) -> Json:
    for name in (names := Directory(recognizer.gallery).names()):
        recognizer.remove(name)
    return {"deleted": len(names)}


def examples(recognizer: Recognizer, call: Call) -> Json:
    page, size = int(number(call.query, "page", 0, MOST)), max(int(number(call.query, "size", 20, MOST)), 1)
    store, name = Examples(recognizer.gallery), call.query.get("subject") or None
    faces, total = list(map(_described, store.listed(name, page * size, size))), store.count(name)
    pages = {"page_number": page, "page_size": size, "total_pages": -(-total // size), "total_elements": total}
    return {"faces": faces, **pages}


def add_example(recognizer: Recognizer, call: Call) -> Json:
    """A copy of an earlier photo is not stored again, and gets that one's id."""
    name = _name(call.query.get("subject") or call.form.text("subject"))
    (shot,) = enrol(recognizer, name, [call.form.picture("file")])
    cosines = {
        sample: float(unit(vector) @ shot.vectors[0]) for sample, vector in recognizer.roster.vectors(name).items()
    }
    if not cosines:  # they were removed just now
        raise recognizer.gallery.nobody_called(name)
    nearest = max(cosines, key=cosines.__getitem__)
    return _described(Example(recognizer.gallery.owner(nearest) or name, nearest))


def remove_examples(recognizer: Recognizer, call: Call) -> Json:
    """Everyone's only where no subject is given: an empty one is more likely a mistake."""
    store = Examples(recognizer.gallery)
    store.erase(found := store.listed(_name(call.query["subject"]) if "subject" in call.query else None))
    return {"deleted": len(found)}


def remove_example(recognizer: Recognizer, call: Call) -> Json:
    Examples(recognizer.gallery).erase([found := example(recognizer, call)])
    return _described(found)


def remove_chosen(recognizer: Recognizer, call: Call) -> list[Json]:
    if not call.form.items:
        raise Refusal("expected a JSON list of image_ids", code=36)
    store = Examples(recognizer.gallery)
    store.erase(found := list(filter(None, map(store.find, dict.fromkeys(map(_uuid, call.form.items))))))
    return list(map(_described, found))


def picture(recognizer: Recognizer, call: Call) -> web.Response:
    crop = recognizer.gallery.crop(example(recognizer, call).sample)
    return web.Response(body=encode_picture(crop), content_type="image/jpeg")


def example(recognizer: Recognizer, call: Call) -> Example:
    if found := Examples(recognizer.gallery).find(wanted := _uuid(call.path["id"])):
        return found
    raise Refusal(f"Image {wanted} not found", 404, 44)


def _described(found: Example) -> Json:
    return {"image_id": str(found.id), "subject": found.name}


def _uuid(text: object) -> UUID:
    try:
        return UUID(str(text))
    except ValueError:
        raise Refusal("an image_id is a UUID", code=36) from None


def _name(text: str | None) -> str:
    if not text:
        raise Refusal("Required parameter subject is missing", code=33)
    return clean_name(text)


def _existing(recognizer: Recognizer, call: Call) -> str:
    if not recognizer.roster.knows(name := clean_name(call.path["subject"])):
        raise Refusal(f"Subject {name} not found", 404, 42)
    return name
