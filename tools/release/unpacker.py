"""The single file: a zip of parts, of which a host unpacks two, once.

The Ansible module uses this on Python 3.6, and the single file starts through it.
"""

import os
import pwd
import stat
from typing import Iterator, List, Optional

PYTHONS = ("3.14", "3.13", "3.12", "3.11", "3.10", "3.9")
MACHINES = ("x86_64", "aarch64")
COMMON = "common.zip"
_KEPT = 3


class BundleError(Exception):
    pass


def compiled_part(python: str, machine: str) -> str:
    if python not in PYTHONS or machine not in MACHINES:
        raise BundleError(
            f"pkgbatch needs Python {PYTHONS[-1]} to {PYTHONS[0]} on {' or '.join(MACHINES)}, "
            f"and this is Python {python} on {machine}"
        )
    return f"python{python}-{machine}.zip"


def parts_for(python: str) -> List[str]:
    return [COMMON, compiled_part(python, os.uname().machine)]


def unpacked(digest: str, python: str) -> Optional[str]:
    """The folder to run, if an earlier run has unpacked it."""
    folders = (os.path.join(cache, f"{digest}-{python}") for cache in _caches())
    return next((folder for folder in folders if _is_private(folder) and _may_run(folder)), None)


def unpack(bundle: str, digest: str, python: str) -> str:
    import shutil  # these are slow to import, and most runs unpack nothing
    import tempfile

    causes = []
    for cache in _caches():
        try:
            _make_private(cache)
            if not _may_run(cache):
                raise PermissionError(0, "it is mounted noexec")
            draft = tempfile.mkdtemp(prefix=".", dir=cache)
            try:
                _extract(bundle, parts_for(python), draft)
                os.rename(draft, os.path.join(cache, f"{digest}-{python}"))
            finally:
                shutil.rmtree(draft, ignore_errors=True)
            by_age = sorted(os.scandir(cache), key=lambda entry: entry.stat().st_mtime)
            for old in by_age[:-_KEPT]:
                shutil.rmtree(old.path, ignore_errors=True)
        except OSError as error:
            causes.append(f"{cache}: {error.strerror}")
        folder = unpacked(digest, python)  # by this run, or by one that was quicker
        if folder:
            return folder
    raise BundleError(f"pkgbatch has no safe place to unpack itself ({'; '.join(causes)})")


def _extract(bundle: str, parts: List[str], folder: str) -> None:
    import io
    import zipfile

    try:
        with zipfile.ZipFile(bundle) as outer:
            for part in parts:
                zipfile.ZipFile(io.BytesIO(outer.read(part))).extractall(folder)
    except zipfile.BadZipFile as error:
        raise BundleError(f"{bundle} is damaged: {error}") from None
    os.sync()  # or a power cut could leave empty files under a name that says they are whole


def _caches() -> Iterator[str]:
    """No variable has a say: sudo may pass on another user's."""
    user = os.geteuid()
    if user == 0:
        yield "/var/cache/pkgbatch/bundles"
    try:
        yield os.path.realpath(os.path.join(pwd.getpwuid(user).pw_dir, ".cache/pkgbatch"))
    except KeyError:
        pass
    yield f"/var/tmp/pkgbatch-bundles-{user}"


def _may_run(folder: str) -> bool:
    """Python cannot load a compiled module from a file system that is mounted noexec."""
    return not os.statvfs(folder).f_flag & os.ST_NOEXEC


def _make_private(folder: str) -> None:
    mask = os.umask(0o022)
    try:
        os.makedirs(folder, 0o700, exist_ok=True)
    finally:
        os.umask(mask)
    if not _is_private(folder):
        raise PermissionError(0, "another user could write to it")


def _is_private(folder: str, sticky_will_do: bool = False) -> bool:
    """Whether no other user but root can change it, or put another in its place."""
    try:
        status = os.lstat(folder)
    except OSError:
        return False
    shared = status.st_mode & 0o022 and not (sticky_will_do and status.st_mode & stat.S_ISVTX)
    if shared or not stat.S_ISDIR(status.st_mode) or status.st_uid not in (0, os.geteuid()):
        return False
    return folder == "/" or _is_private(os.path.dirname(folder), sticky_will_do=True)
