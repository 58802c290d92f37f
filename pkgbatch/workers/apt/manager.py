"""The operations that the client calls. `pkgbatch.providers.Provider` documents each."""

import os
import subprocess
from typing import Any, Dict, List, Optional, Sequence

import apt_pkg

from .. import locks, prefetch, system
from ..records import Fault, Scope, Standing, Want
from . import database, metadata, transcript
from .archives import Archives
from .solver import Solver
from .standing import VERSIONS, inspect


class Manager:
    _database: database.Database
    _scope: Scope
    _cache: Any
    _solver: Solver
    _archives: Archives

    def __init__(self) -> None:
        apt_pkg.init()
        config = apt_pkg.config
        config["CommandLine::AsString"] = "pkgbatch install"
        config["Dpkg::Use-Pty"] = "false"  # with a terminal, a script could wait on /dev/tty
        config["Acquire::Retries"] = "0"  # the engine retries, and the two would multiply
        if "--force-confnew" not in config.value_list("DPkg::Options"):
            config["DPkg::Options::"] = "--force-confdef"
            config["DPkg::Options::"] = "--force-confold"
        os.environ.update(
            DEBIAN_FRONTEND="noninteractive",
            APT_LISTCHANGES_FRONTEND="none",
            APT_LISTBUGS_FRONTEND="none",
            UCF_FORCE_CONFFOLD="1",
        )

    def describe(self) -> str:
        return f"apt {apt_pkg.VERSION}"

    def recommends(self) -> bool:
        return bool(apt_pkg.config.find_b("APT::Install-Recommends", True))

    def overlap(self, one: List[List[str]], other: List[List[str]]) -> bool:
        return VERSIONS.overlap(one, other)

    def admits(self, constraint: List[List[str]], version: str) -> bool:
        return VERSIONS.admits(constraint, version)

    def installed(self) -> Dict[str, Any]:
        self._database = database.Database()
        return self._database.record()

    def inspect(self, wants: List[Want]) -> List[Standing]:
        return [inspect(want, self._snapshot()) for want in wants]

    def automatic(self, packages: List[str]) -> List[str]:
        return sorted(database.automatic().intersection(packages))

    def lock(self) -> None:
        locks.take(database.admin_path("lock-frontend"))
        locks.expect_free(database.admin_path("lock"))
        archives = apt_pkg.config.find_dir("Dir::Cache::archives")
        os.makedirs(os.path.join(archives, "partial"), exist_ok=True)
        locks.take(os.path.join(archives, "lock"))
        os.environ["DPKG_FRONTEND_LOCKED"] = "true"

    def repair(self) -> None:
        _dpkg("--configure", "--pending")

    def load(self, wants: List[Want], scope: Scope) -> Dict[str, Any]:
        lists = metadata.Lists(scope)
        refreshing = lists.are_stale()
        faults = lists.refresh() if refreshing else []
        files = [want for want in wants if want.kind == "file"]
        usable = {w.target for w, s in zip(files, self.inspect(files)) if s.verdict == "unmet"}
        self._scope = scope
        self._cache = metadata.open_cache(scope, sorted(usable))
        self._solver = Solver(self._cache, self._snapshot())
        return {"refreshed": refreshing, "faults": faults}

    def survey(self, wants: List[Want]) -> List[Standing]:
        return [choice.standing for choice in self._solver.choose(wants)]

    def solve(self, wants: List[Want], keep: List[str]) -> Dict[str, Any]:
        return self._solver.solve(wants, keep)

    def fetch(self) -> List[Fault]:
        prefetch.finish(self._scope.downloads)
        self._archives = Archives(self._cache, self._solver.depcache)
        return self._archives.fetch(self._scope.downloads)

    def prefetch(self, wants: List[Want]) -> int:
        def download() -> None:
            known = [w for w, s in zip(wants, self.survey(wants)) if s.verdict == "unmet"]
            self._solver.solve(known, [])
            self._archives.prefetch(self._scope.downloads)

        # Where the archives were at hand, the later ones will be too.
        return prefetch.start(self._scope.downloads, download) if self._archives.downloaded else 0

    def commit(self) -> Dict[str, Any]:
        locks.expect_free(database.admin_path("lock"))
        return {"started": True, "faults": transcript.record(self._install, self._archives.paths)}

    def _install(self, status_descriptor: int) -> Optional[str]:
        installer = self._archives.installer
        # apt still removes its outdated binary cache, but leaves the rebuild to whoever needs it.
        apt_pkg.config["Dir::Cache::srcpkgcache"] = ""
        try:
            completed = installer.do_install(status_descriptor) == installer.RESULT_COMPLETED
        except apt_pkg.Error as error:
            return str(error).replace("E:", "")
        return None if completed else "apt did not complete the transaction"

    def salvage(self, new: List[str], unwanted: List[str]) -> List[str]:
        # A half-configured package had its turn: its script is not run a second time.
        statuses = database.Database().status
        waiting = [name for name, status in statuses.items() if status == "unpacked"]
        _dpkg_each("--configure", [name for name in waiting if name not in unwanted])
        # Removed, not purged: a purge may delete data that was there before the package.
        doomed = set(unwanted).union(database.Database().broken()).intersection(new)
        _dpkg_each("--remove", sorted(doomed), "--force-remove-reinstreq")
        _dpkg("--triggers-only", "--pending")
        return database.Database().broken()

    def mark(self, wanted: List[str], hold: List[str], release: List[str]) -> None:
        for verb, names in (("manual", wanted), ("hold", hold), ("unhold", release)):
            if names:
                system.output_of(["apt-mark", verb, "--", *names])

    def close(self) -> None:
        """The locks go with the process."""

    def _snapshot(self) -> database.Database:
        if not hasattr(self, "_database"):
            self.installed()
        return self._database


def _dpkg_each(action: str, names: Sequence[str], *options: str) -> None:
    # dpkg finds a bare name ambiguous when two architectures of it are there.
    if names:
        known, native = database.Database().keys_by_name, apt_pkg.config["APT::Architecture"]
        exact = [f"{name}:{native}" if len(known.get(name, ())) > 1 else name for name in names]
        _dpkg(*options, action, "--", *exact)


def _dpkg(*arguments: str) -> None:
    """The database, read afterwards, says how it went."""
    command = ["dpkg", *apt_pkg.config.value_list("DPkg::Options"), *arguments]
    subprocess.call(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
