"""Collects pkgbatch and the libraries of bundled.txt, for every supported Python and machine."""

from __future__ import annotations

import re
import sys
import zipfile
from collections.abc import Iterable, Mapping
from itertools import product
from pathlib import Path

from tools.programs import call
from tools.release import unpacker

Files = Mapping[str, bytes]
"""This maps each file's relative path to its contents."""

REQUIREMENTS = Path(__file__).with_name("bundled.txt")
_MAIN = b"import sys\n\nfrom pkgbatch.cli.main import main\n\nsys.exit(main())\n"


def parts(wheel: Path, downloads: Path) -> dict[str, Files]:
    """Returns the common part, and a part of compiled files for each Python and machine."""
    own = {name: data for name, data in _read([wheel]).items() if name.startswith("pkgbatch")}
    found: dict[str, Files] = {}
    for python, machine in product(unpacker.PYTHONS, unpacker.MACHINES):
        files = _read(_download(python, machine, downloads))
        compiled = {name: files.pop(name) for name in list(files) if name.endswith(".so")}
        found.setdefault(unpacker.COMMON, {**files, **own, "__main__.py": _MAIN})
        found[unpacker.compiled_part(python, machine)] = compiled
    return found


def licences(common: Files) -> bytes:
    """Returns pkgbatch's licence and then that of each library, as one text."""
    names = [name for name in common if re.search(r"\.dist-info/.*LICEN[CS]E", name)]
    names.sort(key=lambda name: not name.startswith("pkgbatch"))
    return b"\n".join(f"{n.split('.dist-info')[0]}:\n\n".encode() + common[n] for n in names)


def _download(python: str, machine: str, downloads: Path) -> list[Path]:
    """Returns the libraries' wheels, and downloads them unless an earlier build has."""
    folder = downloads / f"{python}-{machine}"
    if not folder.exists():
        call(
            *(sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:"),
            *(f"--python-version={python}", f"--platform=manylinux2014_{machine}"),
            *(f"--requirement={REQUIREMENTS}", f"--dest={folder}.draft"),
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
