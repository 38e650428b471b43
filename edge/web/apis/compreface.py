"""CompreFace's API: the routes, and the requests that find and compare faces."""

from collections.abc import Callable

from aiohttp import web

from pyraface.edge.recognizer import Recognizer
from pyraface.edge.vectors import unit
from pyraface.edge.web.apis import subjects
from pyraface.edge.web.apis.faces import Found, find
from pyraface.edge.web.apis.forms import Form, number
from pyraface.edge.web.apis.gate import Gate, Json, Refusal
from pyraface.edge.web.apis.subjects import MOST, Call
from pyraface.edge.web.worker import Worker

Job = Callable[[Recognizer, Call], Json | list[Json] | web.Response]


def routes(gate: Gate, worker: Worker) -> list[web.RouteDef]:
    def route(method: str, path: str, job: Job) -> web.RouteDef:
        async def answer(request: web.Request) -> Json | list[Json] | web.Response:
            gate.check(request.match_info.get("key") or request.headers.get("x-api-key"))
            form = await Form.of(request) if method in ("POST", "PUT") else Form()
            call = Call(request.match_info, request.query, form)
            return await worker.run(lambda recognizer: job(recognizer, call))

        return web.route(method, f"/api/v1/{path}", gate.handler(answer, _explain))

    return [
        route("POST", "recognition/recognize", _recognize),
        route("POST", "detection/detect", _detect),
        route("POST", "verification/verify", _verify),
        route("POST", "recognition/faces/{id}/verify", _verify_example),
        route("GET", "recognition/subjects", subjects.listed),
        route("GET", "recognition/subjects/", subjects.listed),  # as CompreFace's manual writes it
        route("POST", "recognition/subjects", subjects.add),
        route("DELETE", "recognition/subjects", subjects.remove_all),
        route("PUT", "recognition/subjects/{subject:.+}", subjects.rename),
        route("DELETE", "recognition/subjects/{subject:.+}", subjects.remove),
        route("GET", "recognition/faces", subjects.examples),
        route("POST", "recognition/faces", subjects.add_example),
        route("POST", "recognition/faces/", subjects.add_example),
        route("DELETE", "recognition/faces", subjects.remove_examples),
        route("POST", "recognition/faces/delete", subjects.remove_chosen),
        route("DELETE", "recognition/faces/{id}", subjects.remove_example),
        route("GET", "recognition/faces/{id}/img", subjects.picture),
        route("GET", "static/{key}/images/{id}", subjects.picture),
    ]


def _explain(refusal: Refusal) -> Json:
    return {"message": str(refusal), "code": refusal.code}


def _found(recognizer: Recognizer, call: Call, field: str = "file") -> list[Found]:
    if faces := find(recognizer, call.form.picture(field), number(call.query, "det_prob_threshold", 0)):
        return faces
    raise Refusal("No face is found in the given image", code=28)


def _limited(faces: list[Found], call: Call) -> list[Found]:
    return faces[: int(number(call.query, "limit", 0, MOST)) or None]


def _described(face: Found, call: Call, **more: object) -> Json:
    """Plugins other than these two are passed over."""
    plugins = {name.strip() for name in call.query.get("face_plugins", "").split(",")}
    fields: Json = {"box": {"probability": face.probability, **face.corners}, **more}
    if "landmarks" in plugins:
        fields["landmarks"] = face.observation.detection.landmarks.round().astype(int).tolist()
    if "calculator" in plugins:
        fields["embedding"] = unit(face.observation.vector).tolist()
    return fields


def _result(faces: list[Json], recognizer: Recognizer, call: Call) -> Json:
    if call.query.get("status", "").lower() != "true":
        return {"result": faces}
    manifest = recognizer.model.bundle.manifest
    versions = {"detector": f"pyraface.{manifest.detector}", "calculator": f"pyraface.{manifest.network}"}
    return {"result": faces, "plugins_versions": versions}


def _detect(recognizer: Recognizer, call: Call) -> Json:
    return _result([_described(face, call) for face in _limited(_found(recognizer, call), call)], recognizer, call)


def _recognize(recognizer: Recognizer, call: Call) -> Json:
    faces = []
    for face in _limited(_found(recognizer, call), call):
        name, similarity = face.identity(recognizer)
        faces.append(_described(face, call, subjects=[{"subject": name, "similarity": similarity}] if name else []))
    return _result(faces, recognizer, call)


def _verify(recognizer: Recognizer, call: Call) -> Json:
    source, *others = _found(recognizer, call, "source_image")
    if others:
        raise Refusal("More than one face in the source image", code=31)
    reference, targets = source.as_reference(), _limited(_found(recognizer, call, "target_image"), call)
    matches = [_described(face, call, similarity=face.likeness(reference, recognizer)) for face in targets]
    matches.sort(key=lambda match: -match["similarity"])
    return _result([{"source_image_face": _described(source, call), "face_matches": matches}], recognizer, call)


def _verify_example(recognizer: Recognizer, call: Call) -> Json:
    name, sample = subjects.example(recognizer, call)
    reference = recognizer.model.embed_steadily(recognizer.gallery.crop(sample))
    faces = _limited(_found(recognizer, call), call)
    matches = [_described(face, call, subject=name, similarity=face.likeness(reference, recognizer)) for face in faces]
    return _result(matches, recognizer, call)
