"""This module checks the signatures of the packages that dnf 4 has downloaded."""

import os
from concurrent.futures.thread import ThreadPoolExecutor
from typing import Any, List, Optional

import dnf.exceptions
import dnf.rpm.miscutils

from pkgbatch.protocol.records import Fault
from pkgbatch.workers.rpm.nevra import Rpm, key

_MAX_THREADS = 8
# Newer releases start `rpmkeys` for each package; older ones call librpm, which is not thread-safe.
_IN_CHILD_PROCESSES = hasattr(dnf.rpm.miscutils, "_verifyPackageUsingRpmkeys")


def check(base: Any, packages: List[Rpm]) -> List[Fault]:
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
