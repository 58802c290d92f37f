"""This module solves under a lock file, whose versions the worker has already pinned."""

import re
from typing import Any, List, Sequence, Set

from pkgbatch.protocol.records import Scope, Solution, Want
from pkgbatch.workers.apt.solving import exact_builds
from pkgbatch.workers.apt.solving.selection import is_same, key
from pkgbatch.workers.apt.solving.solver import Solver
from pkgbatch.workers.replies import NoSolution

_COMPLAINT = re.compile(r"(\S+) : |(?:Depends|Breaks|Conflicts): (\S+)")


def solve(
    cache: Any, solver: Solver, scope: Scope, wants: Sequence[Want], keep: Sequence[str]
) -> Solution:
    """Solves as usual, but takes the very files of the lock, and says which packages clash."""
    try:
        solution = solver.solve(wants, keep)
    except NoSolution as error:
        error.packages = error.packages or _named_in(str(error), cache, solver.depcache)
        raise
    _require_the_hosts_pins(solver, wants)
    _prefer_locked_files(cache, solver, set(scope.checksums))
    return solution


def _require_the_hosts_pins(solver: Solver, wants: Sequence[Want]) -> None:
    """Refuses to move a package away from the host's own pin, unless a state names the package."""
    named = {want.target for want in wants if not want.keeps_mark}
    for version in solver.incoming():
        package = version.parent_pkg
        if package.current_ver is None or key(package) in named:
            continue
        pinned = solver.pinned_by_the_host(package)
        if pinned is not None and pinned.ver_str == package.current_ver.ver_str != version.ver_str:
            message = (
                f"the host pins {key(package)} at {pinned.ver_str}, and the lock has "
                f"{version.ver_str}; exclude the package, or lift the pin"
            )
            raise NoSolution(message, "excluded", [key(package)])


def _prefer_locked_files(cache: Any, solver: Solver, checksums: Set[str]) -> None:
    """Takes the file with the lock's checksum, where sources have several for one version."""
    for version in solver.incoming():
        others = [copy for copy in exact_builds.copies_of(version) if not is_same(copy, version)]
        if not others:
            continue
        copies = [version, *filter(solver.is_allowed, others)]
        described = zip(copies, exact_builds.describe(cache, copies))
        locked = (copy for copy, build in described if build.checksum in checksums)
        preferred = next(locked, version)
        solver.depcache.set_candidate_ver(version.parent_pkg, preferred)
        if solver.depcache.broken_count:  # That copy has other dependencies too.
            solver.depcache.set_candidate_ver(version.parent_pkg, version)


def _named_in(message: str, cache: Any, depcache: Any) -> List[str]:
    """Returns the packages that apt-get's error message complains of.

    apt-get stops at a dependency that "is not going to be installed", so that one is followed down
    to the package whose candidate does not fit.
    """
    names = [name for match in _COMPLAINT.findall(message) for name in match if name in cache]
    packages = [cache[name] for name in names]
    packages += [v.parent_pkg for p in packages for _, _, v in p.provides_list]
    found, seen = set(map(key, packages)), set(map(key, packages))
    for package in packages:
        candidate = depcache.get_candidate_ver(package)
        relations = candidate.depends_list if candidate is not None else {}
        for group in relations.get("Depends", []) + relations.get("PreDepends", []):
            targets = [version for dependency in group for version in dependency.all_targets()]
            if any(is_same(v, v.parent_pkg.current_ver) for v in targets):
                continue
            usual = [v for v in targets if is_same(v, depcache.get_candidate_ver(v.parent_pkg))]
            if not usual:
                found.update(key(v.parent_pkg) for v in targets)
            packages += [v.parent_pkg for v in usual if key(v.parent_pkg) not in seen]
            seen.update(key(v.parent_pkg) for v in usual)
    return sorted(found)
