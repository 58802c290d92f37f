"""The wheel, the single file, the .deb, the .rpm and the Ansible collection."""

from __future__ import annotations

import hashlib
import io
import shutil
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from containers import images
from containers.podman import call
from tools.release import libraries, system_packages, unpacker
from tools.release.libraries import Files

_HERE = Path(__file__).parent
_COLLECTION = images.ROOT / "pkgbatch" / "integrations" / "ansible"


@cache
def build() -> Path:
    """A folder with all of them, for the source as it is now."""
    wheel = images.wheel()
    recipes = [path.read_bytes() for path in sorted(_HERE.iterdir()) if path.is_file()]
    folder = images.CACHE / f"dist-{images.digest(wheel.parent.name, recipes)}"
    with images.exclusively("dist"):
        if not folder.exists():
            for outdated in images.CACHE.glob("dist-*"):
                shutil.rmtree(outdated)
            draft = folder.with_suffix(".draft")
            draft.mkdir()
            _build(wheel, draft)
            draft.rename(folder)
    return folder


def _build(wheel: Path, folder: Path) -> None:
    shutil.copy(wheel, folder)
    parts = libraries.parts(wheel)
    licences = libraries.licences(parts[unpacker.COMMON])
    tree = {name: data for part in parts.values() for name, data in part.items()}
    with ThreadPoolExecutor() as pool:
        packages = pool.submit(
            system_packages.build, tree, _launcher(system_packages.LIBRARY), licences, folder
        )
        _single_file(dict(zip(parts, pool.map(_zipped, parts.values()))), licences, folder)
        _collection(folder)
        packages.result()


def _launcher(program: str) -> bytes:
    text = (_HERE / "launcher.sh").read_text()
    return (
        text.replace("@PYTHONS@", " ".join(unpacker.PYTHONS)).replace("@PROGRAM@", program).encode()
    )


def _zipped(files: Files, compression: int = zipfile.ZIP_DEFLATED) -> bytes:
    """Without dates, so that the same source gives the same bytes."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name in sorted(files):
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, files[name], compression)
    return stream.getvalue()


def _single_file(parts: Files, licences: bytes, folder: Path) -> None:
    """A shell script and then a zip, which Python finds from the end of the file."""
    digest = hashlib.sha256(b"".join(parts.values())).hexdigest()[:16].encode()
    members = {
        **parts,
        "__main__.py": (_HERE / "start.py").read_bytes().replace(b"@DIGEST@", digest),
        "unpacker.py": Path(unpacker.__file__).read_bytes(),
        "digest": digest,
        "LICENSES": licences,
    }
    (folder / "pkgbatch").write_bytes(_launcher('"$0"') + _zipped(members, zipfile.ZIP_STORED))
    (folder / "pkgbatch").chmod(0o755)


def _collection(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        source = shutil.copytree(_COLLECTION, Path(scratch, "collection"))
        (source / "files").mkdir()
        shutil.copy(folder / "pkgbatch", source / "files")
        galaxy = ["env", "LC_ALL=C.UTF-8", sys.executable, "-m", "ansible", "galaxy"]
        call(*galaxy, "collection", "build", f"--output-path={folder}", source)
