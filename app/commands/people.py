"""`enroll`, `people` and `identify`."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from pyraface.commands.options import (
    PICTURE_OPTIONS,
    Arguments,
    Commands,
    add_camera_options,
    add_model_options,
    counted,
    log,
    open_recognizer,
    path,
    show,
    warn_if_empty,
)
from pyraface.commands.visits import existing_log
from pyraface.edge.errors import PyrafaceError
from pyraface.edge.urls import is_address

if TYPE_CHECKING:
    from collections.abc import Iterable

    from pyraface.edge.identity.enrolment import Enrolment
    from pyraface.edge.recognizer import Recognizer

PEOPLE_FORMS = {
    "list": [],
    "rename": ["OLD", "NEW"],
    "merge": ["KEEP", "OTHER"],
    "remove": ["NAME"],
    "backup": ["FILE"],
    "restore": ["FILE"],
}


def register(commands: Commands) -> None:
    examples = (
        "pyraface enroll people/\npyraface enroll --name Ann ann.jpg ann.mp4\npyraface enroll --name Ann --camera 0"
    )
    parser = commands.add("enroll", enroll, "add people from photos, videos or the camera", examples)
    parser.add_argument("paths", nargs="*", metavar="PATH", help="a folder or zip, a subfolder a person; or see --name")
    parser.add_argument("--name", help="all photos and videos given are of this person")
    parser.add_argument("--camera", metavar="N", help="enrol --name at this camera")
    parser.add_argument("--source", metavar="URL", help="or at this stream")
    parser.add_argument("--trust", action="store_true", help="take each one-face photo as labelled (for twins)")
    add_camera_options(parser)
    add_model_options(parser)

    examples = "\n".join(f"pyraface people {' '.join([action, *form])}" for action, form in PEOPLE_FORMS.items())
    parser = commands.add("people", people, "list, rename, merge, remove, back up or restore people", examples)
    parser.add_argument("action", nargs="?", choices=list(PEOPLE_FORMS), default="list")
    parser.add_argument("values", nargs="*", metavar="VALUE")
    parser.add_argument("--log", type=path, metavar="FILE", help="a visit log that changes must reach from now on")
    add_model_options(parser)

    parser = commands.add("identify", identify, "name the faces in photos", "pyraface identify door.jpg album/ --json")
    parser.add_argument("paths", nargs="+", metavar="PHOTO_OR_FOLDER")
    parser.add_argument("--save", type=path, metavar="FOLDER", help="write each photo there, with the names drawn")
    add_model_options(parser)


def _reuse_picture_memory() -> None:
    """Pillow would give each photo's memory back and ask for it again, which takes a third of the decoding time."""
    os.environ.setdefault("PILLOW_BLOCKS_MAX", "32")


def enroll(arguments: Arguments) -> int:
    _reuse_picture_memory()
    from pyraface.edge.identity.shots import people_in
    from pyraface.edge.media.albums import gather
    from pyraface.edge.names import clean_name

    if len(arguments.paths) == 1 and is_address(arguments.paths[0]) and arguments.source is None:
        arguments.source = arguments.paths.pop()
    live = (arguments.camera is not None) + (arguments.source is not None)
    if bool(arguments.paths) + live != 1 or (live and arguments.name is None):
        raise PyrafaceError("give a folder of people, or --name with either photos, --camera or --source")
    if arguments.zone and not live:
        raise PyrafaceError("--zone is for a --camera or --source")
    if arguments.name is None and any(Path(p).is_file() and Path(p).suffix.lower() != ".zip" for p in arguments.paths):
        raise PyrafaceError("say whose photos these are, as in `pyraface enroll --name Ann ann.jpg`")
    with open_recognizer(arguments) as recognizer:
        if arguments.name is None:
            given = [people_in(source, recognizer.model) for source in arguments.paths]
        else:
            given = [{clean_name(arguments.name): list(gather(arguments.paths))}]
        results: Iterable[Enrolment] = (r for some in given for r in recognizer.enroll_files(some, arguments.trust))
        if live:
            results = [_at_camera(recognizer, arguments)]
        enrolled = 0
        for result in results:
            for source, problem in result.skipped.items():
                log.warning("%s: %s", source, problem)
            notes = [f"{counted(result.added, 'photo')} added"]
            notes += [f"{result.repeated} the same as one enrolled"] * bool(result.repeated)
            notes += [f"{len(result.skipped)} skipped"] * bool(result.skipped)
            show(arguments, asdict(result), f"{result.name}: {', '.join(notes)}")
            enrolled += result.added + result.repeated
    return 0 if enrolled else 1


def _at_camera(recognizer: "Recognizer", arguments: Arguments) -> "Enrolment":
    from pyraface.edge.identity.guide import guide_at_camera
    from pyraface.edge.sources import SourceSpec

    picture = {key: getattr(arguments, key) for key in PICTURE_OPTIONS}
    shots = guide_at_camera(
        recognizer.model, recognizer.roster.matcher(), SourceSpec(arguments.camera, arguments.source, **picture)
    )
    return recognizer.enroll_shots(arguments.name, shots, arguments.trust)


def people(arguments: Arguments) -> None:
    from pyraface.edge.files import default_gallery
    from pyraface.edge.store import backups, places

    action, values = arguments.action, arguments.values
    if len(values) != len(form := PEOPLE_FORMS[action]):
        raise PyrafaceError(f"write it as `pyraface people {' '.join([action, *form])}`, with quotes around spaces")
    gallery = arguments.gallery or default_gallery()
    if action not in ("list", "restore") and not gallery.exists() and (arguments.gallery or action == "backup"):
        raise PyrafaceError(f"{gallery}: no gallery there; check --gallery, or enrol someone first")
    if arguments.log:
        places.remember(gallery, "log", existing_log(arguments.log))
    with open_recognizer(arguments, create=action != "list") as recognizer:
        if action == "list":
            warn_if_empty(recognizer, arguments)
            for name, photos in recognizer.people().items():
                show(arguments, {"name": name, "photos": photos}, f"{name}  ({counted(photos, 'photo')})")
        elif action == "rename":
            recognizer.rename(*values)
            log.info("renamed %s to %s", *values)
        elif action == "merge":
            recognizer.merge(*values)
            log.info("%s now has the photos and visits of %s", *values)
        elif action == "remove":
            recognizer.remove(*values)
            log.info("erased %s", *values)
        elif action == "restore":
            backups.restore(recognizer.gallery, Path(*values))
            log.info("the people are now those of %s, and the visits are as they were", *values)
        else:
            backups.back_up(recognizer.gallery, Path(*values))
            log.info("wrote %s; use it on any device with --gallery", *values)


def identify(arguments: Arguments) -> int:
    _reuse_picture_memory()
    from pyraface.edge.media.albums import gather
    from pyraface.edge.media.drawing import save_drawn

    status = 0
    with open_recognizer(arguments, create=False) as recognizer:
        warn_if_empty(recognizer, arguments)
        for item, faces in recognizer.identify_files(gather(arguments.paths)):
            if isinstance(faces, PyrafaceError):
                log.error("%s: %s", item.source, faces)
                status = 1
                if getattr(arguments, "json", False):
                    show(arguments, {"source": item.source, "faces": [], "error": str(faces)}, "")
                continue
            notes = (f" ({f.score:.2f})" if f.name else f" ({f.problem})" if f.problem else "" for f in faces)
            words = [(face.name or "unknown") + note for face, note in zip(faces, notes)]
            fields = {"source": item.source, "faces": [face.to_json() for face in faces]}
            if arguments.save:
                fields["saved"] = str(save_drawn(item.picture(), faces, arguments.save, Path(item.source).stem))
            show(arguments, fields, f"{item.source}: {', '.join(words) or 'no face found'}")
    return status
