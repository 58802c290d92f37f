"""The copy of one archive, judged by dpkg-deb."""

import hashlib
import subprocess

import pytest

from containers.packages import Fixture, build_deb
from pkgbatch.workers.apt.decompression import Job, work_through


@pytest.fixture
def original(tmp_path):
    return build_deb(Fixture("big", files={"/usr/share/big": 100_001}), tmp_path)


def copy_of(original, monkeypatch, **fields):
    monkeypatch.setattr("os.nice", lambda _: None)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 1})
    digest, copy = hashlib.sha256(original.read_bytes()).hexdigest(), original.with_name("copy")
    job = Job(str(original), digest, str(copy), 2**20, ())._replace(**fields)
    work_through([job], lambda: True)
    assert not list(original.parent.glob("*.draft"))
    return copy if copy.exists() else None


def test_the_copy_has_the_same_control_files_and_data(original, monkeypatch):
    copy = copy_of(original, monkeypatch)
    assert b"data.tar  " in copy.read_bytes()
    for part in ("--ctrl-tarfile", "--fsys-tarfile"):
        ours, theirs = (subprocess.check_output(["dpkg-deb", part, f]) for f in (copy, original))
        assert ours == theirs


@pytest.mark.parametrize("doubt", [{"sha256": "0" * 64}, {"limit": 50_000}])
def test_no_copy_is_made_of_other_bytes_or_past_the_limit(original, monkeypatch, doubt):
    assert copy_of(original, monkeypatch, **doubt) is None


@pytest.mark.parametrize("damage", [lambda d: d + b"_gpgorigin".ljust(60), lambda d: d[:-999]])
def test_no_copy_is_made_of_a_signed_or_a_cut_archive(original, monkeypatch, damage):
    original.write_bytes(damage(original.read_bytes()))
    assert copy_of(original, monkeypatch) is None
