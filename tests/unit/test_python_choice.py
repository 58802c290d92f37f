"""Which Python the release files start under, and what they advise if there is none."""

import re
import sys

import pytest

from containers.images import ROOT
from tools.release import pythons

VENV = "-m venv /usr/local/lib/pkgbatch && /usr/local/lib/pkgbatch/bin/pip install"
PIP = f"{VENV} 'pydantic>=2.11,<3' 'PyYAML>=5.4'"


def python(path, build, pydantic="", yaml=""):
    version = f"3.{re.match(r'3([0-9]+)', build)[1]}.0 (main, Jan 1 2026)"
    return pythons.Python(str(path), version, f".cpython-{build}-linux-gnu.so", pydantic, yaml)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Writes a program that answers as that Python would, on a host with no package manager."""
    monkeypatch.setattr(pythons, "_manager", str)

    def write(name, *details):
        path = tmp_path / name
        fields = " ".join(f"'{field}'" for field in python(path, *details))
        path.write_text(f"#!/bin/sh\nprintf '%s\\000' 'a banner' {fields}\n")
        path.chmod(0o755)
        return str(path)

    return write


@pytest.mark.parametrize(
    ("suffix", "part"),
    [
        (".cpython-39-x86_64-linux-gnu.so", "python3.9-x86_64"),
        (".cpython-315-aarch64-linux-gnu.so", "python3.15-aarch64"),
        (".cpython-38-x86_64-linux-gnu.so", None),
        (".cpython-316-x86_64-linux-gnu.so", None),
        (".cpython-314t-x86_64-linux-gnu.so", None),
        (".cpython-312-powerpc64le-linux-gnu.so", None),
        (".cpython-312-s390x-linux-gnu.so", None),
        (".cpython-312-x86_64-linux-gnux32.so", None),
        (".cpython-312-x86_64-linux-musl.so", None),
        (".pypy311-pp73-x86_64-linux-gnu.so", None),
    ],
)
def test_the_bundled_libraries_fit_only_the_builds_that_they_were_compiled_for(suffix, part):
    assert pythons.part_for(suffix) == part


def test_the_default_python_comes_first_and_then_the_newest_that_fits(install, tmp_path):
    install("python3.9", "39-x86_64")
    install("python3.15", "315t-x86_64")
    install("python3.16", "316-x86_64", "2.14.0", "6.0")
    (tmp_path / "python3.14").symlink_to("gone")
    newest = install("python3.12", "312-x86_64")
    assert pythons.choose([str(tmp_path)]).path == newest
    default = install("python3", "310-x86_64")
    assert pythons.choose([str(tmp_path)]).path == default


@pytest.mark.parametrize(
    ("build", "pydantic", "yaml", "will_do"),
    [
        ("316-x86_64", "2.11.0", "5.4.1", True),
        ("39-s390x", "2.13.0b1", "6.0", True),
        ("316-x86_64", "2.9.2", "6.0", False),
        ("316-x86_64", "3.0.0", "6.0", False),
        ("316-x86_64", "2.12.0", "3.12", False),
        ("316-x86_64", "2.12.0", "", False),
        ("38-x86_64", "2.12.0", "6.0", False),
    ],
)
def test_another_python_needs_recent_libraries(install, tmp_path, build, pydantic, yaml, will_do):
    path = install("python3", build, pydantic, yaml)
    if will_do:
        chosen = pythons.choose([str(tmp_path)])
        assert (chosen.path, chosen.part) == (path, None)
    else:
        with pytest.raises(pythons.NoPythonError, match=f"This host has {path} .cpython-{build}"):
            pythons.choose([str(tmp_path)])


def test_the_current_folder_is_never_searched(install, tmp_path, monkeypatch):
    install("python3", "312-x86_64")
    monkeypatch.chdir(tmp_path)
    assert list(pythons._installed(["", ".", "/missing"])) == []


def test_a_real_python_answers_the_question():
    answer = pythons._ask(sys.executable)
    assert (answer.path, answer.is_new_enough, answer.has_libraries) == (sys.executable, True, True)


@pytest.mark.parametrize(
    ("manager", "offered", "build", "cure"),
    [
        ("dnf", "python3-pydantic", "316-x86_64", "dnf install python3-pydantic python3-pyyaml"),
        ("dnf", "", "39-s390x", f"/usr/bin/python3 {PIP}"),
        ("dnf", "", "36m-x86_64", "dnf install python3.12"),
        ("dnf", "", "36m-powerpc64le", f"dnf install python3.12 && /usr/bin/python3.12 {PIP}"),
        ("apt-get", "python3.9", "38-x86_64", "apt-get install python3.9"),
        ("apt-get", "", "37m-x86_64", pythons.FROM_ELSEWHERE),
        ("", "", "37m-x86_64", pythons.FROM_ELSEWHERE),
    ],
)
def test_the_cure_suits_the_distribution(monkeypatch, manager, offered, build, cure):
    only = python("/usr/bin/python3", build)
    monkeypatch.setattr(pythons, "_manager", lambda: manager)
    monkeypatch.setattr(pythons, "_offers", lambda _manager, package, _oldest: package == offered)
    monkeypatch.setattr(pythons, "EXTENSION_SUFFIXES", [only.suffix])
    assert pythons._refusal([only]).splitlines()[-1].strip() == cure


def test_the_oldest_libraries_are_those_that_the_wheel_asks_for():
    wanted = f'"pydantic>={pythons.OLDEST_PYDANTIC},<3", "PyYAML>={pythons.OLDEST_YAML}"'
    assert wanted in (ROOT / "pyproject.toml").read_text()
