"""Defaults and choices that the API and the command line share. It imports nothing, so that `--help` stays quick."""

FALSE_ACCEPT_RATE = 0.001
MIN_FACE = 40
KEEP_DAYS = 90
STRANGER_DAYS = 7  # for the thumbnail of a visit that has no name
RUNTIMES = ("auto", "litert", "onnx")
DECODERS = ("auto", "software")
PRECISIONS = ("auto", "int8", "float")
