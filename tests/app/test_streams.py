"""Readers of standard output who pause or go away, and Ctrl-C at the start."""

import json
import os
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.helpers import ANN, BIN, PORTRAITS, arrivals, execute, portrait, save, until


@contextmanager
def into_a_full_pipe(*options, errors_too=False):
    """`edge-run` and the pipe's reading end, once it has gone on to record after its first events."""
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    with suppress(BlockingIOError):
        while os.write(writing, b"\n" * 4096):
            pass
    os.set_blocking(writing, True)
    command = [BIN / "edge-run", "--json", "--video", "out.mkv", *options]
    with (
        open(reading) as pipe,
        subprocess.Popen(command, stdout=writing, stderr=writing if errors_too else None) as run,
    ):
        os.close(writing)
        try:
            until(lambda: Path("out.mkv").exists() and Path("out.mkv").stat().st_size > 70_000)
            yield run, pipe
        finally:
            run.kill()


@pytest.mark.parametrize("errors_too", [False, True])
def test_a_full_pipe_stops_neither_recognition_nor_sigterm(recognizer, visit_video, errors_too):
    with into_a_full_pipe("--source", visit_video, *PORTRAITS, "--loop", errors_too=errors_too) as (run, _):
        run.terminate()
        assert run.wait(30) == 0


def test_a_reader_who_pauses_misses_nothing(recognizer, visit_video):
    with into_a_full_pipe("--source", visit_video, *PORTRAITS) as (run, pipe):
        lines = [json.loads(line) for line in pipe if line.strip()]
        assert run.wait(30) == 0
    assert len(lines) == 4 and arrivals(lines) == [("recognized", "Ann"), ("unknown", None)]


def into_a_closed_pipe(*command):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as pipe:
        return subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, text=True, timeout=60)


def test_a_closed_pipe_is_a_failure(recognizer, visit_video):
    result = into_a_closed_pipe(BIN / "edge-run", "--source", visit_video, *PORTRAITS, "--loop")
    assert result.returncode == 1 and "standard output" in result.stderr.splitlines()[-1]
    result = into_a_closed_pipe(BIN / "pyraface", "identify", save("ann.jpg", portrait(ANN)))
    assert (result.returncode, result.stderr) == (141, "")


@pytest.mark.parametrize("module", ["argparse", "logging", "pyraface.commands.options"])
@pytest.mark.parametrize("command", ["edge-run --camera 0", "pyraface people", "python -m pyraface people"])
def test_ctrl_c_while_it_loads_is_quiet(module, command):
    Path("sitecustomize.py").write_text(
        "import signal, sys\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"sys.addaudithook(lambda event, given: event == 'import' and given[0] == {module!r}"
        " and signal.raise_signal(signal.SIGINT))\n"
    )
    result = execute(*command.split(), env=os.environ | {"PYTHONPATH": os.getcwd()})
    assert result.status == 130 and not result.err
