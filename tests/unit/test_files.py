"""The one way to write a file, and to clear up after a kill."""

import errno
import json
import os
import stat
import subprocess
import sys

import pytest

from pkgbatch import PlanError
from pkgbatch.filesystem import files, leftovers
from pkgbatch.output import OutputFile

KILLED = """
import os, sys
from pkgbatch.filesystem import files
from pkgbatch.filesystem import leftovers
leftovers._shared_folder = lambda: sys.argv[1]
with leftovers.private_folder(), files.writing(sys.argv[2], files.PUBLIC) as draft:
    draft.write(b"half")
    os.kill(os.getpid(), 9)
"""


@pytest.fixture(autouse=True)
def shared(tmp_path_factory, monkeypatch):
    """Stands in for /var/tmp."""
    folder = tmp_path_factory.mktemp("shared")
    monkeypatch.setattr(leftovers, "_shared_folder", lambda: str(folder))
    monkeypatch.delenv("TMPDIR", raising=False)
    return folder


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("umask", [0o000, 0o077])
def test_modes_are_chosen(tmp_path, umask):
    usual = os.umask(umask)
    try:
        files.make_folder(str(tmp_path / "a/b"), files.PRIVATE_FOLDER)
        files.write(str(tmp_path / "a/own"), b"", files.PUBLIC)
        files.rewrite(str(tmp_path / "a/new"), b"", files.PRIVATE)
    finally:
        assert os.umask(usual) == umask
    modes = [mode_of(tmp_path / name) for name in ("a", "a/b", "a/own", "a/new")]
    assert modes == [0o755, 0o700, 0o644, 0o600]


def test_a_users_file_keeps_its_link_and_its_mode_and_our_own_replaces_a_link(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_text("old")
    real.chmod(0o640)
    link.symlink_to(real)
    files.rewrite(str(link), b"new", files.PUBLIC)
    assert (link.is_symlink(), real.read_text(), mode_of(real)) == (True, "new", 0o640)
    files.write(str(link), b"ours", files.PUBLIC)
    assert (link.is_symlink(), real.read_text()) == (False, "new")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, shared):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(TypeError):
        files.write(str(path), "not bytes", files.PUBLIC)
    assert (path.read_text(), os.listdir(tmp_path), os.listdir(shared)) == ("old", ["file"], [])


@pytest.mark.parametrize("text", [b"", b"new", b"new and longer"])
def test_a_file_that_is_mounted_on_its_own_is_written_in_place(tmp_path, monkeypatch, text):
    def busy(*_paths):
        raise OSError(16, "Device or resource busy")

    path = tmp_path / "file"
    path.write_text("older")
    monkeypatch.setattr(os, "rename", busy)
    files.rewrite(str(path), text, files.PUBLIC)
    assert (path.read_bytes(), os.listdir(tmp_path)) == (text, ["file"])


def test_a_full_disk_leaves_a_file_that_is_written_in_place_as_it_was(tmp_path, monkeypatch):
    def busy(*_paths):
        raise OSError(errno.EBUSY, "Device or resource busy")

    def write_one_byte_and_fail(descriptor, data, write=os.write):
        write(descriptor, data[:1])
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "file"
    path.write_text("old")
    with monkeypatch.context() as full_disk:
        full_disk.setattr(os, "rename", busy)
        full_disk.setattr(os, "write", write_one_byte_and_fail)
        with pytest.raises(OSError, match="No space left"):
            files.rewrite(str(path), b"new and longer", files.PUBLIC)
    assert (path.read_text(), os.listdir(tmp_path)) == ("old", ["file"])


def test_output_that_the_caller_redirected_is_added_to_and_not_replaced(tmp_path):
    path = tmp_path / "log"
    with path.open("wb", buffering=0) as inherited:
        os.set_inheritable(inherited.fileno(), True)
        inherited.write(b"before, ")
        files.rewrite(str(path), b"ours, ", files.PUBLIC)
        inherited.write(b"after")
    assert path.read_text() == "before, ours, after"


def test_a_killed_runs_draft_and_folder_go_and_a_living_ones_stay(tmp_path, shared):
    path = tmp_path / "file"
    path.write_text("old")
    assert subprocess.call([sys.executable, "-c", KILLED, shared, path]) == -9
    assert (len(os.listdir(tmp_path)), len(os.listdir(shared))) == (2, 3)
    with leftovers.private_folder() as living:
        assert leftovers.clear()
        assert (os.path.isdir(living), len(os.listdir(shared))) == (True, 2)
    assert not leftovers.clear()
    assert (path.read_text(), os.listdir(tmp_path), os.listdir(shared)) == ("old", ["file"], [])


def test_only_what_this_users_own_notes_name_is_removed(tmp_path, shared, monkeypatch):
    precious = tmp_path / "precious"
    (precious / "data").mkdir(parents=True)
    half = "0123456789abcdef"
    named, note = shared / f"pkgbatch-{half * 2}", shared / f"pkgbatch-{half}.note"
    named.symlink_to(precious)
    note.write_text(str(named))
    (shared / f"pkgbatch-{'1' * 16}.note").write_text(str(precious))
    (shared / f"pkgbatch-{'2' * 16}.note").symlink_to(note)
    os.mkfifo(shared / f"pkgbatch-{'3' * 16}.note")
    with monkeypatch.context() as as_another_user:
        as_another_user.setattr(os, "geteuid", lambda: os.getuid() + 1)
        leftovers.clear()
    assert len(os.listdir(shared)) == 5
    leftovers.clear()
    assert (os.listdir(precious), named.is_symlink(), note.exists()) == (["data"], False, False)


PLAN = {
    "include": ["included.json"],
    "states": [
        {"id": "local", "packages": [{"file": "local.deb"}], "env": {"A": {"from_file": "token"}}},
        {"id": "acme", "repository": {"rpm": {"baseurl": "https://acme.example"}, "key": "key"}},
        {"id": "custom", "use": "hello"},
    ],
}
INPUTS = {
    "plan.json": json.dumps(PLAN),
    "included.json": '{"states": []}',
    "names.txt": "jq\n",
    "token": "hunter2\n",
    "local.deb": "archive",
    "key": "key",
    "steps/hello.py": "def run(args, dry_run): pass\n",
}


@pytest.mark.parametrize("name", INPUTS)
@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_no_input_can_be_the_output(tmp_path, monkeypatch, cli, name, link):
    monkeypatch.chdir(tmp_path)
    os.mkdir("steps")
    for path, text in INPUTS.items():
        (tmp_path / path).write_text(text)
    link(name, "out")
    done = cli("lock", "--plan=plan.json", "--packages-from=names.txt", "--output=out")
    assert done.returncode == 2
    assert "out: cannot write it: this run reads it" in done.stderr
    assert (tmp_path / name).read_text() == INPUTS[name]


@pytest.mark.parametrize(("states", "mode"), [([], 0o644), ([{"id": "a", "run": "true"}], 0o600)])
def test_a_report_is_private_if_it_has_the_output_of_steps(tmp_path, cli, states, mode):
    plan, report = tmp_path / "plan.json", tmp_path / "report.json"
    plan.write_text(json.dumps({"states": states}))
    assert cli("install", "--plan", plan, "--report", report).returncode == 0
    assert mode_of(report) == mode


def test_a_file_of_the_package_manager_cannot_be_the_output(tmp_path):
    (tmp_path / "link").symlink_to("/var/lib/dpkg/status")
    with pytest.raises(PlanError, match="it belongs to the package manager"):
        OutputFile(str(tmp_path / "link"))
