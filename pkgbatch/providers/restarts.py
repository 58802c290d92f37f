"""This module finds the services and programs that have mapped code which has been replaced."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pkgbatch.filesystem import files
from pkgbatch.providers.interface import Restarts
from pkgbatch.text import listing, one_line

PROC = Path("/proc")
SYSTEMD = Path("/run/systemd/system")
NOTE = Path("/run/pkgbatch/restart.json")
"""This has the processes that the last look found, so a converged run need look at no others."""

_DELETED_CODE = re.compile(rb"^\S+ ..x. \S+ \S+ \d+ +(/.*?)(?:;[0-9a-f]{8})? \(deleted\)$", re.M)
_PACKAGED = (b"/usr/", b"/lib", b"/bin/", b"/sbin/", b"/opt/")
_SERVICE = re.compile(
    r"^\d+:(?:name=systemd)?:.*/system\.slice/(?:[^/]+\.slice/)*([^/]+\.service)", re.M
)


def due(*, look_at_all: bool, keep_note: bool) -> Restarts:
    noted = _read_note()
    found, hidden = _look(_processes() if look_at_all else noted)
    found.update((pid, noted[pid]) for pid in hidden if pid in noted)
    if keep_note and found != noted:
        with suppress(OSError):  # Then only later runs know less.
            _write_note(found)
    return Restarts(sorted(set(found.values())), len(set(hidden) - found.keys()))


def summary() -> str:
    """Looks at every process, for `doctor`."""
    names, unread = due(look_at_all=True, keep_note=False)
    doubt = f"; {unread} of the processes cannot be looked at" if unread else ""
    return (listing(names, len(names)) or "nothing") + doubt


def _processes() -> list[str]:
    return [path.name for path in PROC.glob("[0-9]*") if path.name != str(os.getpid())]


def _look(pids: Iterable[str]) -> tuple[dict[str, str], list[str]]:
    """Returns the name of each process that runs old code, and those that cannot be read."""
    found = {}
    hidden = []
    for pid in pids:
        try:
            if _runs_old_code(PROC / pid):
                found[pid] = one_line(_name_of(PROC / pid))
        except PermissionError:
            hidden.append(pid)
        except OSError:
            continue  # It has ended.
    return found, hidden


def _runs_old_code(process: Path) -> bool:
    """A compiler's temporary file was never a package's, and a container's files are its own."""
    maps = (process / "maps").read_bytes()
    paths = _DELETED_CODE.findall(maps) if b"(deleted)" in maps else []
    replaced = any(path.startswith(_PACKAGED) or os.path.isfile(path) for path in paths)
    return replaced and (process / "root").samefile("/")


def _name_of(process: Path) -> str:
    """Returns the process's systemd service, or else its program."""
    service = _SERVICE.search((process / "cgroup").read_text(errors="replace"))
    if service and SYSTEMD.exists():  # Otherwise it is the service that runs this container.
        return service[1]
    return re.sub(r"(?:\.dpkg-\w+|;[0-9a-f]{8})? \(deleted\)$", "", os.readlink(process / "exe"))


def _read_note() -> dict[str, str]:
    try:
        return dict(json.loads(NOTE.read_bytes()))
    except (OSError, ValueError):
        return {}


def _write_note(found: dict[str, str]) -> None:
    if found:
        files.make_folder(str(NOTE.parent), files.PUBLIC_FOLDER)
        files.write(str(NOTE), json.dumps(found).encode(), files.PUBLIC)
    else:
        NOTE.unlink()
