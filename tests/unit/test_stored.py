"""Locks and history records as a release wrote them. The samples are never edited."""

import json

import pytest

import pkgbatch
from containers.images import ROOT
from pkgbatch import Lock, PlanError

SAMPLES = ROOT / "tests" / "data"
LOCK = (SAMPLES / "format-1.lock").read_text()


@pytest.mark.parametrize("name", ["format-1", "released-apt", "released-rpm"])
def test_a_stored_lock_opens_whole_and_is_written_back_as_it_was(tmp_path, name):
    Lock.read(SAMPLES / f"{name}.lock").write(tmp_path / "again")
    assert (tmp_path / "again").read_text() == (SAMPLES / f"{name}.lock").read_text()


@pytest.mark.parametrize(
    ("folder", "said"),
    [
        ("history-1", "chatty says"),
        ("history-apt", "app: installed 1.0-1"),
        ("history-rpm", "app: installed 1.0-1"),
    ],
)
def test_a_stored_record_opens_whole(monkeypatch, cli, folder, said):
    monkeypatch.setenv("PKGBATCH_HISTORY", str(SAMPLES / folder))
    (record,) = pkgbatch.history()
    stored = json.loads((SAMPLES / folder / "000001.json").read_text())
    assert record.model_dump(mode="json", exclude_unset=True) == stored
    assert said in cli("history", "last").stdout


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_lock_survives_a_windows_checkout(write, encoding):
    saved = write("l", LOCK.replace("\n", "\r\n").encode(encoding))
    assert Lock.read(saved).packages == Lock.read(write("m", LOCK)).packages


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (LOCK.replace('"format": 1', '"format": 2'), "l: .*format 2, and this release reads 1"),
        (LOCK.replace('  "system', '<<<<<<< HEAD\n  "system'), "l:3: .*merge conflict"),
        (LOCK.replace('"version": "1', '"version": "*\\nPin: 1'), "version: .* is not a version"),
        (LOCK.replace('"name": "app"', '"name": "other"'), "requests names app"),
        (LOCK.replace('"name": "libx"', '"name": "multi"'), "has multi 2.0-1 more than once"),
        (LOCK.replace('"chatty": [', '"app": ['), "it has the key 'app' twice"),
        (LOCK.replace('"needs"', '"need"'), "packages.0.need: unknown key"),
        ('{"packages": ["jq"]}', "so it is not a lock"),
        ("[" * 100_000, "cannot read the lock"),
    ],
    ids=range(9),
)
def test_a_bad_lock_is_refused_with_its_cause(write, text, expected):
    with pytest.raises(PlanError, match=expected):
        Lock.read(write("l", text))


def test_lock_never_replaces_a_file_that_is_no_lock(write, cli):
    done = cli("lock", "--plan", write("p.json", {"packages": ["jq"]}), "--output", "p.json")
    assert (done.returncode, pkgbatch.load("p.json").states[0].id) == (2, "packages")
