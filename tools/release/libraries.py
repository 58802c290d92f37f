"""pkgbatch with its libraries, for every Python and machine that the bundles serve."""

from __future__ import annotations

import re
import sys
import zipfile
from collections.abc import Iterable, Mapping
from itertools import product
from pathlib import Path

from containers.images import CACHE, digest, exclusively
from containers.podman import call
from tools.release import unpacker

Files = Mapping[str, bytes]

_BUNDLED = Path(__file__).with_name("bundled.txt")
_MAIN = b"import sys\n\nfrom pkgbatch.cli.main import main\n\nsys.exit(main())\n"


def parts(wheel: Path) -> dict[str, Files]:
    """A compiled file has its Python and machine in its name, so all fit in one tree."""
    own = {name: data for name, data in _read([wheel]).items() if name.startswith("pkgbatch")}
    found: dict[str, Files] = {}
    for python, machine in product(unpacker.PYTHONS, unpacker.MACHINES):
        files = _read(sorted(_download(python, machine).glob("*.whl")))
        compiled = {name: files.pop(name) for name in list(files) if name.endswith(".so")}
        found.setdefault(unpacker.COMMON, {**files, **own, "__main__.py": _MAIN})
        found[unpacker.compiled_part(python, machine)] = compiled
    return found


def licences(common: Files) -> bytes:
    """Of pkgbatch, and of each library."""
    names = [name for name in common if re.search(r"\.dist-info/.*LICEN[CS]E", name)]
    names.sort(key=lambda name: not name.startswith("pkgbatch"))
    return b"\n".join(f"{n.split('.dist-info')[0]}:\n\n".encode() + common[n] for n in names)


def _download(python: str, machine: str) -> Path:
    folder = CACHE / f"libraries-{digest(_BUNDLED.read_text(), python, machine)}"
    with exclusively(str(folder)):
        if not folder.exists():
            call(
                *(sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:"),
                *(f"--python-version={python}", f"--platform=manylinux2014_{machine}"),
                *(f"--requirement={_BUNDLED}", f"--dest={folder}.draft"),
            )
            Path(f"{folder}.draft").rename(folder)
    return folder


def _read(wheels: Iterable[Path]) -> dict[str, bytes]:
    files = {}
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            names = (name for name in archive.namelist() if not name.endswith("/"))
            files.update({name: archive.read(name) for name in names})
    return files
