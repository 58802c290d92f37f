"""Builds the wheel, the single file, the .deb, the .rpm and the Ansible collection."""

from __future__ import annotations

import hashlib
import io
import re
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.programs import call
from tools.release import bundled, pythons, system_packages, unpacker
from tools.release.bundled import Files

_HERE = Path(__file__).parent
_ROOT = _HERE.parents[1]
_COLLECTION = _ROOT / "pkgbatch" / "integrations" / "ansible"
# The Ansible module runs the unpacked folder itself, with a Python that it has chosen.
_MAIN = b"import sys\n\nfrom pkgbatch.cli.main import main\n\nsys.exit(main())\n"


def build(folder: Path, downloads: Path, machines: Sequence[str] = pythons.MACHINES) -> None:
    """Fills an empty folder with a release. The bundled libraries are kept in `downloads`."""
    hatchling = [sys.executable, "-m", "hatchling"]
    call(*hatchling, "build", "--target=wheel", f"--directory={folder}", cwd=_ROOT)
    common = bundled.common(next(folder.glob("*.whl")), machines[0], downloads)
    libraries = {machine: bundled.libraries(machine, downloads) for machine in machines}
    parts = {name: part for some in libraries.values() for name, part in some.items()}
    licences = bundled.licences([common, *parts.values()])
    with ThreadPoolExecutor() as pool:
        packages = [
            pool.submit(builder, _payload(common, libraries[machine], licences), machine, folder)
            for machine in machines
            for builder in (system_packages.build_deb, system_packages.build_rpm)
        ]
        parts[unpacker.COMMON] = {**common, "__main__.py": _MAIN}
        zipped = {f"{name}.zip": data for name, data in zip(parts, pool.map(_zip, parts.values()))}
        _build_single_file(zipped, licences, folder)
        _build_collection(folder)
        for package in packages:
            package.result()


def _payload(common: Files, parts: Mapping[str, Files], licences: bytes) -> Files:
    """Returns the files of a .deb or an .rpm, in which each part has a folder."""
    libraries = {f"{part}/{name}": data for part in parts for name, data in parts[part].items()}
    launcher = _launcher(system_packages.LIBRARY)
    return system_packages.payload({**common, **libraries, **_starter()}, launcher, licences)


def _launcher(program: str) -> bytes:
    """Returns a shell script that finds a Python and runs the program with it."""
    return _filled(
        "launcher.sh",
        PROGRAM=program,
        FOLDERS=" ".join(pythons.FOLDERS),
        VERSIONS=" ".join(pythons.VERSIONS),
        OLDEST=pythons.VERSIONS[-1],
        DEBIAN_LIKE=pythons.DEBIAN_LIKE,
        FROM_ELSEWHERE=pythons.FROM_ELSEWHERE,
    )


def _starter(digest: str = "") -> Files:
    """Returns the program that the launcher runs. Only the single file has a digest."""
    modules = {name: (_HERE / name).read_bytes() for name in ("pythons.py", "unpacker.py")}
    return {**modules, "__main__.py": _filled("start.py", DIGEST=digest)}


def _filled(template: str, **values: str) -> bytes:
    text = (_HERE / template).read_text()
    return re.sub(r"@([A-Z_]+)@", lambda name: values[name[1]], text).encode()


def _zip(files: Files, compression: int = zipfile.ZIP_DEFLATED) -> bytes:
    """Returns a zip without dates, so that the same files always give the same bytes."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name in sorted(files):
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, files[name], compression)
    return stream.getvalue()


def _build_single_file(parts: Files, licences: bytes, folder: Path) -> None:
    """Writes the launcher and then a zip. Python can run the result, as it reads from the end."""
    digest = hashlib.sha256(b"".join(parts.values())).hexdigest()[:16]
    members = {**parts, **_starter(digest), "digest": digest.encode(), "LICENSES": licences}
    (folder / "pkgbatch").write_bytes(_launcher('"$0"') + _zip(members, zipfile.ZIP_STORED))
    (folder / "pkgbatch").chmod(0o755)


def _build_collection(folder: Path) -> None:
    """Builds the Ansible collection, with the single file in it for sending to targets."""
    with tempfile.TemporaryDirectory() as scratch:
        source = shutil.copytree(_COLLECTION, Path(scratch, "collection"))
        (source / "files").mkdir()
        shutil.copy(folder / "pkgbatch", source / "files")
        galaxy = ["env", "LC_ALL=C.UTF-8", sys.executable, "-m", "ansible", "galaxy"]
        call(*galaxy, "collection", "build", f"--output-path={folder}", source)
