"""This module fetches URLs through dnf 4, and checks the signatures of downloaded packages."""

import os
import shutil
from concurrent.futures.thread import ThreadPoolExecutor
from typing import Any, List, Optional

import dnf.exceptions
import dnf.rpm.miscutils
import libdnf.conf

from pkgbatch.protocol.records import Fault
from pkgbatch.workers.replies import WorkerError
from pkgbatch.workers.rpm.dnf4 import logs
from pkgbatch.workers.rpm.nevra import Rpm, key

_MAX_THREADS = 8
# Newer releases start `rpmkeys` for each package; older ones call librpm, which is not thread-safe.
_IN_CHILD_PROCESSES = hasattr(dnf.rpm.miscutils, "_verifyPackageUsingRpmkeys")


def fetch(base: Any, url: str, folder: str) -> str:
    path = os.path.join(folder, "download")
    logs.stop_librepo()
    try:
        with base.urlopen(url, mode="w+b") as source, open(path, "wb") as copy:
            shutil.copyfileobj(source, copy)
    except OSError as error:
        raise WorkerError(f"cannot download {url}: {error}", "download") from None
    return path


def expand(base: Any, text: str) -> str:
    return str(libdnf.conf.ConfigParser.substitute(text, base.conf.substitutions))


def locations(package: Any) -> List[str]:
    repo = package.repo
    mirrors = [package.baseurl] if package.baseurl else [*repo.baseurl, *repo._repo.getMirrors()]
    return [
        f"{folder.rstrip('/')}/{package.location.lstrip('/')}{mark}{query}"
        for folder, mark, query in (mirror.partition("?") for mirror in mirrors)
    ]


def check_signatures(base: Any, packages: List[Rpm]) -> List[Fault]:
    """Checks signatures and imports keys, which the dnf command does and its library does not."""
    doubtful = _failing_in_parallel(base, packages) if _IN_CHILD_PROCESSES else packages
    return list(filter(None, (_check_with_key_import(base, package) for package in doubtful)))


def _failing_in_parallel(base: Any, packages: List[Rpm]) -> List[Rpm]:
    """Checks all signatures on several cores, and returns the packages that fail."""
    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), _MAX_THREADS)) as pool:
        verdicts = pool.map(base.package_signature_check, [package.handle for package in packages])
        return [package for package, (result, _) in zip(packages, verdicts) if result]


def _check_with_key_import(base: Any, package: Rpm) -> Optional[Fault]:
    result, message = base.package_signature_check(package.handle)
    try:
        if result == 1:  # The repository's configured key may not be imported yet.
            base.package_import_key(package.handle, lambda *_: True)
            result, message = base.package_signature_check(package.handle)
    except (dnf.exceptions.Error, ValueError) as error:
        message = str(error)
    return Fault("untrusted", [key(package)], message) if result else None
