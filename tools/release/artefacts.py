"""Builds the wheel, the single file, the .deb, the .rpm and the Ansible collection."""

from __future__ import annotations

import hashlib
import io
import shutil
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.programs import call
from tools.release import bundled, system_packages, unpacker
from tools.release.bundled import Files

_HERE = Path(__file__).parent
_ROOT = _HERE.parents[1]
_COLLECTION = _ROOT / "pkgbatch" / "integrations" / "ansible"


def build(folder: Path, downloads: Path) -> None:
    """Fills an empty folder with a release. The bundled libraries are kept in `downloads`."""
    hatchling = [sys.executable, "-m", "hatchling"]
    call(*hatchling, "build", "--target=wheel", f"--directory={folder}", cwd=_ROOT)
    parts = bundled.parts(next(folder.glob("*.whl")), downloads)
    licences = bundled.licences(parts[unpacker.COMMON])
    # A compiled file has its Python and its machine in its name, so all parts fit in one tree.
    tree = {name: data for part in parts.values() for name, data in part.items()}
    launcher = _launcher(system_packages.LIBRARY)
    with ThreadPoolExecutor() as pool:
        packages = pool.submit(system_packages.build, tree, launcher, licences, folder)
        _build_single_file(dict(zip(parts, pool.map(_zip, parts.values()))), licences, folder)
        _build_collection(folder)
        packages.result()


def _launcher(program: str) -> bytes:
    """Returns a shell script that finds a suitable Python and runs the program with it."""
    script = (_HERE / "launcher.sh").read_text().replace("@PYTHONS@", " ".join(unpacker.PYTHONS))
    return script.replace("@PROGRAM@", program).encode()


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
    digest = hashlib.sha256(b"".join(parts.values())).hexdigest()[:16].encode()
    members = {
        **parts,
        "__main__.py": (_HERE / "start.py").read_bytes().replace(b"@DIGEST@", digest),
        "unpacker.py": (_HERE / "unpacker.py").read_bytes(),
        "digest": digest,
        "LICENSES": licences,
    }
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
