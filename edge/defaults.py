"""Defaults and choices that the API and the command line share. It imports nothing, so that `--help` stays quick."""

FALSE_ACCEPT_RATE = 0.001
MIN_FACE = 40
KEEP_DAYS = 90
RUNTIMES = ("auto", "litert", "onnx")
PRECISIONS = ("auto", "int8", "float")
