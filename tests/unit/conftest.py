import json
import subprocess
import sys

import pytest

from containers.images import ROOT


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


@pytest.fixture
def cli(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))

    def run(*arguments, stdin="", **options):
        command = [sys.executable, "-m", "pkgbatch", *arguments]
        done = subprocess.run(
            command, input=stdin, capture_output=True, text=True, check=False, **options
        )
        assert "Traceback" not in done.stderr
        return done

    return run
