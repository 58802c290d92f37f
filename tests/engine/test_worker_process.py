"""The conversation with a worker survives its death, and is logged without its secrets."""

import logging
import signal
import subprocess
import sys
import threading

import pytest

from pkgbatch.engine.context import Context
from pkgbatch.protocol.records import Answer, Options, Scope, Scripts
from pkgbatch.protocol.secret import Secret
from pkgbatch.providers import ProviderError, process

ECHO = """
import json, sys
print(json.dumps({"Reply": {"result": None}}), flush=True)
for line in sys.stdin:
    call = json.loads(line)["Call"]
    reply = {"Reply": {"result": call["arguments"]}}
    if call["operation"] == "fail":
        reply = {"Error": {"kind": "failed", "message": call["arguments"]["dict"]["text"]}}
    if call["operation"] == "fetch":
        update = {"phase": "download", "package": "jq", "fraction": 0.5}
        print(json.dumps({"ProgressUpdate": update}), flush=True)
        continue
    if call["operation"] == "die":
        sys.exit(call["arguments"]["dict"]["text"])
    print(json.dumps(reply), flush=True)
"""


@pytest.fixture
def call(tmp_path, monkeypatch, caplog):
    """Calls a worker that replies with its arguments. The session knows one secret."""
    (tmp_path / "echo.py").write_text(ECHO)
    monkeypatch.setattr(process, "_LAUNCHER", str(tmp_path / "echo.py"))
    caplog.set_level(logging.DEBUG, "pkgbatch")
    stop = threading.Event()
    context = Context(on_event=lambda _progress: stop.set(), stop=stop)
    context.scrubber.add([Secret("known 'canary'\\")])
    lifeline = process.Lifeline(signal.SIGKILL)
    worker = process.WorkerProcess(sys.executable, "echo", {}, [], lifeline)
    yield lambda operation, **given: worker.call(operation, given, context, abandonable=True)
    worker.close()
    lifeline.close()


def test_a_call_and_its_reply_or_error_are_a_line_each(call, caplog):
    assert call("cached", package="jq") == {"package": "jq"}
    with pytest.raises(ProviderError, match="two"):
        call("fail", text="two\nlines")
    asked, answered, _, failed = caplog.messages
    assert asked.endswith("cached is called with {package: 'jq'}")
    assert "cached returns after" in answered
    assert failed.endswith("(error): 'two\\nlines'")
    assert {(r.name, r.levelname) for r in caplog.records} == {("pkgbatch.worker", "DEBUG")}


@pytest.mark.parametrize(
    ("operation", "value"),
    [
        ("load", Scope(Options(env=(("TOKEN", Secret("canary")),)))),
        ("prepare_scripts", Scripts(answers=(Answer("db/name", "string", Secret("canary")),))),
        ("download", "https://user:canary@example.org/a.deb"),
        ("download", "https://canary@example.org/a.deb"),
        ("download", "https://example.org/a.deb?token=canary"),
        ("download", "https://example.org/canary/a.deb"),
        ("expand", "a password with $canary"),
        ("transcript", "the script said known 'canary'\\ aloud"),
        ("transcript", "x" * 1980 + "known 'canary'\\"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_no_secret_is_shown(call, caplog, operation, value):
    assert call(operation, value=value) == {"value": value}
    assert len(caplog.messages) == 2
    assert "canary" not in caplog.text
    assert "known" not in caplog.text


def test_an_error_is_masked_too(call, caplog):
    with pytest.raises(ProviderError):
        call("fail", text="cannot get https://user:canary@example.org/a.deb")
    assert "example.org" in caplog.messages[1]
    assert "canary" not in caplog.text


def test_a_dead_workers_last_words_are_masked_and_passed_on(call):
    with pytest.raises(ProviderError, match=r"worker exited with 1: I know \*\*\*$"):
        call("die", text="I know known 'canary'\\")


def test_a_download_is_abandoned_when_the_listener_says_stop(call):
    with pytest.raises(ProviderError, match="interrupted"):
        call("fetch")


def test_long_values_are_cut(call, caplog):
    call("automatic", packages=[f"p{n}" for n in range(500)], text="x" * 9000)
    assert "'p19' and 480 more" in caplog.messages[0]
    assert max(map(len, caplog.messages)) < 2100


def test_a_provider_does_not_import_logging():
    program = "import sys, pkgbatch.providers; sys.exit('logging' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
