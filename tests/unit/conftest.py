import gc
import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from unittest import mock

import pytest

from containers.images import ROOT
from pkgbatch.cli.main import main


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes bytes, text or JSON data in a fresh working directory, and returns the name."""
    monkeypatch.chdir(tmp_path)

    def write(name, contents):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = contents if isinstance(contents, (str, bytes)) else json.dumps(contents, indent=1)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return name

    return write


@contextmanager
def standard_stream(name, descriptor, mode, text=""):
    """Puts a temporary file in place of a standard stream, for this process and its children."""
    saved = os.dup(descriptor)
    with tempfile.TemporaryFile("w+") as file:
        file.write(text)
        file.seek(0)
        os.dup2(file.fileno(), descriptor)
        try:
            with open(descriptor, mode, closefd=False) as new, mock.patch.object(sys, name, new):
                yield file
        finally:
            os.dup2(saved, descriptor)
            os.close(saved)


@pytest.fixture
def cli():
    """Runs a command in this process, and then undoes what it did to signals and the collector."""

    def run(*arguments, stdin=""):
        with ExitStack() as stack:
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                stack.callback(signal.signal, number, signal.getsignal(number))
            stack.callback(gc.enable)
            stack.callback(gc.unfreeze)
            stack.enter_context(standard_stream("stdin", 0, "r", stdin))
            out = stack.enter_context(standard_stream("stdout", 1, "w"))
            err = stack.enter_context(standard_stream("stderr", 2, "w"))
            try:
                code = main(list(map(str, arguments)))
            except SystemExit as exit_:
                code = exit_.code
            for stream in (sys.stdout, sys.stderr):
                stream.flush()
            out.seek(0)
            err.seek(0)
            return subprocess.CompletedProcess(arguments, code, out.read(), err.read())

    return run


@pytest.fixture
def cli_process(monkeypatch):
    """Runs a command in a process of its own, which costs a quarter of a second more."""
    monkeypatch.setenv("PYTHONPATH", str(ROOT))

    def run(*arguments, stdin="", **options):
        command = [sys.executable, "-m", "pkgbatch", *arguments]
        done = subprocess.run(
            command, input=stdin, capture_output=True, text=True, check=False, **options
        )
        assert "Traceback" not in done.stderr
        return done

    return run
