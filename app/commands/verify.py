"""`verify`."""

from dataclasses import asdict

from pyraface.commands.options import Arguments, Commands, add_model_options, open_recognizer, path, show


def register(commands: Commands) -> None:
    summary = "say whether two photos are of one person; exits 0 only if so"
    parser = commands.add("verify", verify, summary, "pyraface verify id.jpg selfie.jpg")
    parser.add_argument("photos", type=path, nargs=2, metavar="PHOTO")
    add_model_options(parser, gallery=False)


def verify(arguments: Arguments) -> int:
    with open_recognizer(arguments) as recognizer:
        result = recognizer.verify(*arguments.photos)
    verdict = "the same person" if result.same else "not shown to be the same person"
    show(arguments, asdict(result), f"{verdict} ({result.score:.2f})")
    return 0 if result.same else 1
