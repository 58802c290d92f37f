"""The copy of one archive, judged by dpkg-deb, and the choice of the next."""

import hashlib
import subprocess

import pytest

from containers.packages import Fixture, build_deb
from pkgbatch.workers.apt.decompression import copying
from pkgbatch.workers.apt.decompression.candidates import Archive, next_to_copy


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


@pytest.mark.parametrize(
    ("megabytes", "copied", "expected"),
    [
        ([5, 1, 1], [], 1),
        ([1, 5, 1, 1], [], 2),
        ([10, 3, 1, 1], [], 1),
        ([10, 3, 1, 1], [0], 2),
        ([1, 5, 9], [], 2),
        ([1, 1], [0, 1], None),
    ],
    ids=[
        "the one after dpkg's",
        "not one that dpkg reaches first",
        "a large one behind a larger",
        "unless that is a copy, which dpkg soon has done",
        "the farthest if none will be in time",
        "none is left",
    ],
)
def test_the_next_copy_is_the_nearest_that_will_be_in_time(megabytes, copied, expected):
    archives = [Archive(n, "", "", size * 2**20, "0", 0) for n, size in enumerate(megabytes)]
    done = [archives[n] for n in copied]
    chosen = next_to_copy(archives, done, lambda archive: archive not in done)
    assert (chosen and chosen.package) == expected
