"""This module downloads over several connections. apt opens only one, which a mirror may limit."""

import os
import time
from contextlib import suppress
from functools import partial
from typing import Callable, List, NamedTuple, Sequence

import apt_pkg

from pkgbatch.workers.runtime import channel, system

_CONNECTIONS = 3  # This is dnf's default.
_WORTHWHILE_BYTES = 8 * 2**20
_POLL_SECONDS = 0.02


class RemoteArchive(NamedTuple):
    package: str
    name: str
    """This is the name of its file in apt's cache."""
    size: int


def is_worthwhile(downloads: Sequence[RemoteArchive]) -> bool:
    """Says whether there is much to fetch, and the operator has not limited apt's traffic."""
    config = apt_pkg.config
    limits = [name for name in config.keys("Acquire") if name.lower().endswith("::dl-limit")]
    return (
        len(downloads) > 1
        and sum(download.size for download in downloads) > _WORTHWHILE_BYTES
        and config.find("Acquire::Queue-Mode").lower() != "access"
        and not any(map(config.find_i, limits))
    )


def download_in_shares(
    downloads: Sequence[RemoteArchive], fetch: Callable[[List[str]], None]
) -> None:
    """Calls `fetch` in a child for each share. The caller must download whatever they miss."""
    children = []
    with suppress(OSError):
        for share in _shares(downloads):
            children.append(system.in_child(partial(fetch, [d.package for d in share])))
    total = sum(download.size for download in downloads)
    while children:
        time.sleep(_POLL_SECONDS)
        children = [pid for pid in children if not os.waitpid(pid, os.WNOHANG)[0]]
        arrived = list(map(_bytes_arrived, downloads))
        under_way = (d.package for d, size in zip(downloads, arrived) if 0 < size < d.size)
        channel.progress("download", next(under_way, ""), sum(arrived) / total)


def _shares(downloads: Sequence[RemoteArchive]) -> List[List[RemoteArchive]]:
    """Divides the downloads into one share for each connection, of about equal size."""
    shares: List[List[RemoteArchive]] = [[] for _ in downloads[:_CONNECTIONS]]
    for download in sorted(downloads, key=lambda download: -download.size):
        min(shares, key=lambda share: sum(d.size for d in share)).append(download)
    return shares


def _bytes_arrived(download: RemoteArchive) -> int:
    cache = apt_pkg.config.find_dir("Dir::Cache::archives")
    for folder in ("partial", ""):
        with suppress(OSError):
            return os.path.getsize(os.path.join(cache, folder, download.name))
    return 0
