"""Collects pkgbatch and the libraries of bundled.txt, for every supported Python and machine."""

from __future__ import annotations

import re
import sys
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from packaging.requirements import Requirement

from tools.programs import call
from tools.release import pythons

Files = Mapping[str, bytes]
"""This maps each file's relative path to its contents."""

REQUIREMENTS = Path(__file__).with_name("bundled.txt")
# These suit every Python, and shadow nothing that a host's own pydantic needs.
_EVERYWHERE = ("pkgbatch", "rich")


def common(wheel: Path, machine: str, downloads: Path) -> Files:
    """Returns what every host gets."""
    files = _read([wheel, *_download(pythons.VERSIONS[0], machine, downloads)])
    return {name: data for name, data in files.items() if name.startswith(_EVERYWHERE)}


def libraries(machine: str, downloads: Path) -> dict[str, Files]:
    """Returns the other libraries, as one part for each Python."""
    return {
        pythons.part_name(version, machine): {
            name: data
            for name, data in _read(_download(version, machine, downloads)).items()
            if not name.startswith(_EVERYWHERE)
        }
        for version in pythons.VERSIONS
    }


def licences(parts: Iterable[Files]) -> bytes:
    """Returns pkgbatch's licence and then that of each library, as one text."""
    texts = {
        name.split(".dist-info")[0]: data
        for part in parts
        for name, data in part.items()
        if re.search(r"\.dist-info/.*LICEN[CS]E", name)
    }
    names = sorted(texts, key=lambda name: (not name.startswith("pkgbatch"), name))
    return b"\n".join(f"{name}:\n\n".encode() + texts[name] for name in names)


def _pins(version: str) -> list[str]:
    """Returns the libraries for a Python. pip would judge the markers by the one that runs it."""
    lines = REQUIREMENTS.read_text().splitlines()
    return [
        f"{pin.name}{pin.specifier}"
        for pin in (Requirement(line) for line in lines if line and not line.startswith("#"))
        if not pin.marker or pin.marker.evaluate({"python_version": version})
    ]


def _download(version: str, machine: str, downloads: Path) -> list[Path]:
    """Returns the libraries' wheels, and downloads them unless an earlier build has."""
    folder = downloads / f"{version}-{machine}"
    if not folder.exists():
        call(
            *(sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:"),
            *(f"--python-version={version}", f"--platform=manylinux2014_{machine}"),
            *(f"--dest={folder}.draft", *_pins(version)),
        )
        Path(f"{folder}.draft").rename(folder)
    return sorted(folder.glob("*.whl"))


def _read(wheels: Iterable[Path]) -> dict[str, bytes]:
    files = {}
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            names = (name for name in archive.namelist() if not name.endswith("/"))
            files.update({name: archive.read(name) for name in names})
    return files
