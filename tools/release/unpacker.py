"""Unpacks the single file into a cache that no other user can change.

The single file is a zip of parts. A host needs the common part, and the part with the libraries
for its Python and machine, unless that Python has libraries of its own. The single file's
`__main__` imports this module. So does the Ansible module, through a link in the collection, and
therefore it must run on Python 3.6.
"""

import os
import pwd
import stat
from typing import Iterator, List, Optional

COMMON = "common"
_COPIES_KEPT = 3


class BundleError(Exception):
    """The single file cannot run on this host. The message says why."""


def members_for(part: Optional[str]) -> List[str]:
    return [f"{name}.zip" for name in (COMMON, part) if name]


def unpacked(digest: str, part: Optional[str]) -> Optional[str]:
    """Returns the folder of an earlier unpacking, if it is safe to run from."""
    folders = (_folder(cache, digest, part) for cache in _caches())
    return next((folder for folder in folders if _is_private(folder) and _may_run(folder)), None)


def unpack(bundle: str, digest: str, part: Optional[str]) -> str:
    """Unpacks into the first safe cache, deletes the oldest copies, and returns the folder."""
    import shutil  # These are slow to import, and most runs unpack nothing.
    import tempfile

    causes = []
    for cache in _caches():
        try:
            _make_private(cache)
            if not _may_run(cache):
                raise PermissionError(0, "it is mounted noexec")
            draft = tempfile.mkdtemp(prefix=".", dir=cache)
            try:
                _extract(bundle, members_for(part), draft)
                os.rename(draft, _folder(cache, digest, part))
            finally:
                shutil.rmtree(draft, ignore_errors=True)
            by_age = sorted(os.scandir(cache), key=lambda entry: entry.stat().st_mtime)
            for old in by_age[:-_COPIES_KEPT]:
                shutil.rmtree(old.path, ignore_errors=True)
        except OSError as error:
            causes.append(f"{cache}: {error.strerror}")
        folder = unpacked(digest, part)  # Another run may have been quicker than this one.
        if folder:
            return folder
    raise BundleError(f"pkgbatch has no safe place to unpack itself ({'; '.join(causes)})")


def _folder(cache: str, digest: str, part: Optional[str]) -> str:
    return os.path.join(cache, f"{digest}-{part or COMMON}")


def _extract(bundle: str, members: List[str], folder: str) -> None:
    import io
    import zipfile

    try:
        with zipfile.ZipFile(bundle) as outer:
            for member in members:
                zipfile.ZipFile(io.BytesIO(outer.read(member))).extractall(folder)
    except zipfile.BadZipFile as error:
        raise BundleError(f"{bundle} is damaged: {error}") from None
    os.sync()  # Otherwise a power cut could leave empty files in a folder that looks complete.


def _caches() -> Iterator[str]:
    """Yields the possible caches. It reads no variable, as sudo may pass on another user's."""
    user = os.geteuid()
    if user == 0:
        yield "/var/cache/pkgbatch/bundles"
    try:
        yield os.path.realpath(os.path.join(pwd.getpwuid(user).pw_dir, ".cache/pkgbatch"))
    except KeyError:
        pass
    yield f"/var/tmp/pkgbatch-bundles-{user}"


def _may_run(folder: str) -> bool:
    """Returns False for a noexec mount, from which Python cannot load a compiled module."""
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
    """Returns whether only this user and root can change the folder or replace it."""
    try:
        status = os.lstat(folder)
    except OSError:
        return False
    shared = status.st_mode & 0o022 and not (sticky_will_do and status.st_mode & stat.S_ISVTX)
    if shared or not stat.S_ISDIR(status.st_mode) or status.st_uid not in (0, os.geteuid()):
        return False
    return folder == "/" or _is_private(os.path.dirname(folder), sticky_will_do=True)
