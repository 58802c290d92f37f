"""The copy of one archive, judged by dpkg-deb."""

import hashlib
import subprocess

import pytest

from containers.packages import Fixture, build_deb
from pkgbatch.workers.apt.decompression import copying
from pkgbatch.workers.apt.decompression.archive import Archive


@pytest.fixture
def original(tmp_path):
    return build_deb(Fixture("big", files={"/usr/share/big": 2_000_001}), tmp_path)


def copy_of(original, **fields):
    digest, copy = hashlib.sha256(original.read_bytes()).hexdigest(), original.with_name("copy")
    archive = Archive("big", original.name, str(original), original.stat().st_size, digest, 2**21)
    made = copying.make(archive._replace(**fields), str(copy))
    assert (made, list(original.parent.glob("*.draft"))) == (copy.exists(), [])
    return copy if made else None


def test_the_copy_has_the_same_control_files_and_data(original):
    copy = copy_of(original)
    assert b"data.tar  " in copy.read_bytes()
    for part in ("--ctrl-tarfile", "--fsys-tarfile"):
        ours, theirs = (subprocess.check_output(["dpkg-deb", part, f]) for f in (copy, original))
        assert ours == theirs


@pytest.mark.parametrize("doubt", [{"sha256": "0" * 64}, {"installed_size": 50_000}])
def test_no_copy_is_made_of_other_bytes_or_past_the_limit(original, doubt):
    assert copy_of(original, **doubt) is None


@pytest.mark.parametrize("damage", [lambda d: d + b"_gpgorigin".ljust(60), lambda d: d[:-999]])
def test_no_copy_is_made_of_a_signed_or_a_cut_archive(original, damage):
    original.write_bytes(damage(original.read_bytes()))
    assert copy_of(original) is None
