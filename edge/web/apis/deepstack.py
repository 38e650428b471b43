"""DeepStack's face API, which CodeProject.AI shares."""

import time
from collections.abc import Callable

from aiohttp import web

from pyraface.edge.names import clean_name
from pyraface.edge.recognizer import Recognizer
from pyraface.edge.web.apis.faces import NAMED, enrol, find
from pyraface.edge.web.apis.forms import Form, number
from pyraface.edge.web.apis.gate import Gate, Json, Refusal
from pyraface.edge.web.worker import Worker

Job = Callable[[Recognizer, Form], Json]


def routes(gate: Gate, worker: Worker) -> list[web.RouteDef]:
    def route(ending: str, job: Job) -> web.RouteDef:
        async def answer(request: web.Request) -> Json:
            began, form = time.monotonic(), await Form.of(request)
            gate.check(form.text("api_key"))
            result = await worker.run(lambda recognizer: job(recognizer, form))
            return {"success": True, **result, "duration": round(time.monotonic() - began, 3)}

        return web.post(f"/v1/vision/face{ending}", gate.handler(answer, _explain))

    jobs = {"": _detect, "/": _detect, "/recognize": _recognize, "/match": _match}
    jobs |= {"/register": _register, "/list": _list, "/delete": _delete}
    return [route(*pair) for pair in jobs.items()]


def _explain(refusal: Refusal) -> Json:
    return {"success": False, "error": str(refusal), "duration": 0}


def _detect(recognizer: Recognizer, form: Form) -> Json:
    faces = find(recognizer, form.picture("image"), number(form.fields, "min_confidence", 0))
    return {"predictions": [{"confidence": face.probability, **face.corners} for face in faces]}


def _recognize(recognizer: Recognizer, form: Form) -> Json:
    """`min_confidence` can make it stricter, but never gives a name to a face that has none."""
    least, predictions = max(number(form.fields, "min_confidence", 0), NAMED), []
    for face in find(recognizer, form.picture("image")):
        name, confidence = found if (found := face.identity(recognizer))[1] >= least else ("unknown", 0)
        predictions.append({"userid": name, "confidence": confidence, **face.corners})
    return {"predictions": predictions}


def _match(recognizer: Recognizer, form: Form) -> Json:
    if len(form.files) != 2:
        raise Refusal("send two image files")
    first, second = (find(recognizer, content) for _, content in form.files)
    if not (first and second):
        raise Refusal("no face found")
    return {"similarity": second[0].likeness(first[0].as_reference(), recognizer)}


def _register(recognizer: Recognizer, form: Form) -> Json:
    name = _userid(form)
    if not form.files:
        raise Refusal("No valid image file found")
    known = recognizer.roster.matcher().find(name)
    taken = enrol(recognizer, name, [content for _, content in form.files])
    return {"message": "face updated" if known else "face added", "skipped": len(form.files) - len(taken)}


def _list(recognizer: Recognizer, form: Form) -> Json:
    return {"faces": list(recognizer.people())}


def _delete(recognizer: Recognizer, form: Form) -> Json:
    """As in DeepStack, deleting nobody succeeds."""
    if recognizer.roster.knows(name := _userid(form)):
        recognizer.remove(name)
    return {}


def _userid(form: Form) -> str:
    if not (name := form.text("userid")):
        raise Refusal("userid not specified")
    return clean_name(name)
