"""This module has the apt worker's operations. `pkgbatch.providers.Provider` documents each."""

import glob
import os
import re
import shutil
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import (
    TYPE_CHECKING,
    Any,
    Callable,
    ContextManager,
    Dict,
    Iterator,
    List,
    Optional,
    Sequence,
)

import apt_pkg

from pkgbatch.filesystem import files, leftovers
from pkgbatch.protocol import records, scrubber
from pkgbatch.protocol.records import Commit, Fault, Folders, Scope, Scripts, Transcript, Want
from pkgbatch.workers.apt import configuration
from pkgbatch.workers.apt.database import architectures, dpkg, dry_run_copy
from pkgbatch.workers.apt.database.inspection import VERSIONS, inspect
from pkgbatch.workers.apt.debconf.client import stored_passwords
from pkgbatch.workers.apt.decompression import staging, storage
from pkgbatch.workers.apt.installing import fetcher, repair, services, transcript, triggers
from pkgbatch.workers.apt.installing.fetcher import ArchiveFetcher
from pkgbatch.workers.apt.installing.transcript import TerminalLog
from pkgbatch.workers.apt.metadata import offers, package_cache, refresh, state_source, verification
from pkgbatch.workers.apt.solving import exact_builds, locked_solver
from pkgbatch.workers.apt.solving.solver import Solver, broken_dependencies
from pkgbatch.workers.runtime import file_locks, prefetch, system, unfinished
from pkgbatch.workers.runtime.unfinished import Promise

if TYPE_CHECKING:
    from pkgbatch.workers.apt.debconf.preseeding import Preseeding

_UNORDERED = re.compile(r"Could(n't| not) configure|MaxLoopCount")


class AptWorker:
    """Serves at most one transaction: `lock`, `load`, `solve`, `fetch` and `commit`, in order."""

    _scope: Scope
    _folders: Folders
    _cache: Any
    _solver: Solver
    _archives: ArchiveFetcher
    _promise: Promise

    overlap = VERSIONS.overlap
    admits = VERSIONS.admits
    cached = staticmethod(exact_builds.cached)
    layout = staticmethod(verification.layout)
    verify_repository = staticmethod(verification.verify_repository)
    check_pins = staticmethod(verification.check_pins)
    add_architectures = staticmethod(architectures.add)
    architectures = staticmethod(architectures.usable)

    def __init__(self) -> None:
        configuration.load()
        self._database: Optional[dpkg.DpkgDatabase] = None
        self._scripts = Scripts()
        self._transcript = Transcript()
        self._preseeding: Optional[Preseeding] = None

    def describe(self) -> str:
        configuration.require_own_root()
        return f"apt {apt_pkg.VERSION}"

    def tidy(self, alone: bool) -> List[str]:
        """Clears what killed runs left, and returns the folders to remove when this run ends."""
        if alone:  # Otherwise the copies may be another run's.
            storage.clear(storage.ahead_folder())
        staging.clear_leftovers()
        return [storage.ahead_folder()]

    def remounts_usr(self) -> bool:
        """Says whether a hook makes a read-only /usr writable for each transaction."""
        return any("remount" in hook for hook in apt_pkg.config.value_list("DPkg::Pre-Invoke"))

    def recommends(self) -> bool:
        return bool(apt_pkg.config.find_b("APT::Install-Recommends", True))

    def installed(self) -> records.Database:
        self._database = dpkg.DpkgDatabase()
        return unfinished.flag_interruption(self._database.record(), "apt")

    def reboot_required(self) -> bool:
        return self._snapshot().reboot_is_due()

    def inspect(self, wants: Sequence[Want]) -> List[records.Standing]:
        return [inspect(want, self._snapshot()) for want in wants]

    def automatic(self, packages: List[str]) -> List[str]:
        return sorted(dpkg.automatic().intersection(packages))

    def lock(self) -> None:
        file_locks.take(dpkg.admin_path("lock-frontend"))
        file_locks.require_free(dpkg.admin_path("lock"))
        cache = apt_pkg.config.find_dir("Dir::Cache::archives")
        files.make_folder(os.path.join(cache, "partial"), files.PRIVATE_FOLDER)
        file_locks.take(os.path.join(cache, "lock"))
        os.environ["DPKG_FRONTEND_LOCKED"] = "true"

    def repair(self) -> List[Fault]:
        promise = repair.still_due(unfinished.read("apt"))
        kept = services.kept_aside()
        with system.environment(self._scripts.variables), self._running_scripts(promise):
            faults = repair.repair(promise)
        message = "policy-rc.d changed after a run was killed; the earlier one is kept as {}"
        notices = (message.format(path) for path in services.kept_aside() - kept)
        return [*faults, *(Fault("failed", [], notice) for notice in notices)]

    def diagnose(self) -> str:
        unsatisfied = Solver(package_cache.installed_only(), self._snapshot()).unsatisfied
        return broken_dependencies(unsatisfied) if unsatisfied else ""

    def load(self, wants: Sequence[Want], scope: Scope, folders: Folders) -> records.Metadata:
        """Refreshes the lists if need be, applies the scope's options and pins, and opens apt."""
        leftovers.keep_while_alive(os.path.dirname(folders.scratch))
        if scope.sources:
            verification.use(scope.sources)
        loaded = records.Metadata(False) if scope.offline else refresh.load(scope, folders.scratch)
        if scope.for_query:
            package_cache.use_private_cache(folders.scratch)
            return loaded
        if scope.saved or scope.offline:
            from pkgbatch.workers.apt.installing import saved_archives

            saved_archives.offer(scope, folders.scratch)
        local = [want for want in wants if want.kind == "file"]
        usable = {w.target for w, s in zip(local, self.inspect(local)) if s.verdict == "unmet"}
        self._scope = scope
        self._folders = folders
        released = (want.target for want in wants if want.hold is False)
        if scope.dry_run and any(self._snapshot()[name].held for name in released):
            # An earlier state's unhold is not in dpkg's database. The engine guards other holds.
            configuration.override("APT::Ignore-Hold", "true")
        source = state_source.named(scope.from_repo)
        if source:
            source.prefer(folders.scratch)
            scope = scope._replace(options=scope.options._replace(from_repo=None))
        own_pins = apt_pkg.config.find_file("Dir::Etc::preferences")
        if scope.pins:
            pinned = exact_builds.preferences(scope.pins, folders.scratch, "locked")
            configuration.override("Dir::Etc::preferences", pinned)
        # Only `latest` and its like may yet turn out to need no transaction.
        sure = not scope.dry_run and all(w.kind == "name" and w.ensure != "latest" for w in wants)
        self._cache = package_cache.open_cache(
            scope,
            folders.scratch,
            sorted(usable),
            will_commit=sure,
            lacks_lists=bool(loaded.missing),
        )
        self._solver = Solver(
            self._cache, self._snapshot(), folders.scratch, os.path.exists(self._unordered_marker)
        )
        if scope.pins:
            self._solver.obey_negative_pins(own_pins)
        return loaded

    def survey(self, wants: Sequence[Want]) -> List[records.Standing]:
        return [choice.standing for choice in self._solver.choose(wants)]

    def solve(self, wants: Sequence[Want], keep: List[str]) -> records.Solution:
        if self._scope.pins:
            return locked_solver.solve(self._cache, self._solver, self._scope, wants, keep)
        return self._solver.solve(wants, keep)

    def unsolvable_alone(self, wants: Sequence[Want]) -> List[str]:
        return self._solver.unsolvable_alone(wants)

    def incoming(self) -> List[records.Build]:
        return exact_builds.describe(self._cache, self._solver.incoming())

    def sizes(self) -> Dict[str, records.Size]:
        is_kept = self._solver.depcache.marked_keep
        moving = {name: p for name, p in self._solver.moved.items() if not is_kept(p)}
        return exact_builds.sizes(self._cache, moving, self._solver.incoming())

    def offers(self, names: Optional[Sequence[str]], upgradable: bool) -> records.Offers:
        return offers.look_up(self._snapshot(), names)

    def closure(self, packages: List[str]) -> List[records.Build]:
        return exact_builds.closure(self._cache, self._solver.depcache.policy, packages)

    def obtainable(self, builds: Sequence[records.Build]) -> List[records.Build]:
        return [
            build for build in builds if exact_builds.is_offered_as_installed(self._cache, build)
        ]

    def download_builds(self, builds: Sequence[records.Build], folder: str) -> records.Downloads:
        from pkgbatch.workers.apt.installing import saved_archives

        return saved_archives.download(self._cache, builds, folder)

    def why_no_repack(self) -> str:
        return "" if shutil.which("dpkg-repack") else "dpkg-repack is not installed"

    def repack(self, package: str, folder: str, purging: bool) -> str:
        from pkgbatch.workers.apt.installing import repacking

        return repacking.repack(package, folder, purging)

    def archives(self) -> Dict[str, List[str]]:
        paths = self._archive_paths(dry_run=self._scope.dry_run)
        return {name: [path] for name, path in paths.items() if path}

    def _archive_paths(self, *, dry_run: bool) -> Dict[str, str]:
        """Maps each incoming package to its file, or to "" if a dry run has none at hand."""
        if dry_run:
            return exact_builds.at_hand(self._cache, self._solver.incoming())
        return {name: path for path, name in self._archives.paths.items()}

    def decompressed(self, packages: List[str]) -> Dict[str, str]:
        return {} if self._scope.dry_run else self._archives.decompressed(packages)

    def transcript(self) -> Transcript:
        return self._transcript

    def still_to_download(self) -> Dict[str, int]:
        return self._new_fetcher(self._folders).still_to_download()

    def fetch(self) -> List[Fault]:
        self._archives = self._new_fetcher(self._folders)
        return self._archives.fetch()

    def _new_fetcher(self, folders: Folders) -> ArchiveFetcher:
        return ArchiveFetcher(self._cache, self._solver.depcache, folders, self._scope)

    def prefetch(self, wants: Sequence[Want], first: bool) -> None:
        # If this batch needed no download, later ones will not either, so only the first looks.
        if first or self._archives.downloaded:
            self._start_downloader(wants, self._folders, lambda: None)

    def load_and_prefetch(
        self, wants: Sequence[Want], scope: Scope, own: Folders, folders: Folders
    ) -> None:
        def load() -> None:
            self.load(wants, scope, own)
            self._archives = self._new_fetcher(folders)

        self._start_downloader(wants, folders, load)

    def _start_downloader(
        self, wants: Sequence[Want], folders: Folders, prepare: Callable[[], object]
    ) -> None:
        def needed_for(some: Sequence[Want]) -> List[prefetch.Download]:
            known = [w for w, s in zip(some, self.survey(some)) if s.verdict == "unmet"]
            solution = self._solver.solve(known, [])
            edges = [solution.requires, solution.attracts]
            return self._archives.needed_later(prefetch.order_of_need(solution.targets, edges))

        def job() -> None:
            prepare()
            prefetch.run(folders, settings, wants, needed_for, self._archives.prefetch)

        etc = glob.escape(apt_pkg.config.find_dir("Dir::Etc"))
        settings = prefetch.SettingsFiles([f"{etc}*", f"{etc}*/*"])
        system.in_background(job, folders)

    def commit(self) -> Commit:
        """Stores the debconf answers, runs dpkg on the last solution, and reports its faults."""
        if not self._solver.moved:
            return Commit(started=False)
        file_locks.require_free(dpkg.admin_path("lock"))
        moving = sorted(self._solver.moved)
        new = [key for key in moving if not self._snapshot()[key].present]
        self._promise = promise = Promise(self._scripts, moving, new)
        if self._scripts.answers:
            from pkgbatch.workers.apt.debconf import control_files, preseeding

            packages = control_files.HostPackages(self._archive_paths(dry_run=False))
            self._preseeding = preseeding.Preseeding(
                self._scripts.answers, packages, self._solver.moved
            )
            self._preseeding.store()
        log = TerminalLog()
        apt_pkg.config["Dir::Log::Terminal"] = os.devnull  # Otherwise apt would add an empty entry.
        scripts, answers = self._running_scripts(promise), self._answers_in_force()
        with self._archives.for_commit() as (installer, paths), scripts, answers:
            faults, self._transcript = transcript.record(partial(_install, installer), paths, log)
        if faults and not faults[0].packages and _UNORDERED.search(faults[0].message):
            open(self._unordered_marker, "w").close()
            return Commit(started=False, faults=faults)
        if not faults:
            fetcher.discard_downloads(self._archives.paths, self._folders.scratch)
        blamed = [triggers.blame(fault, self._solver.moved) for fault in faults]
        return Commit(started=True, faults=blamed)

    @property
    def _unordered_marker(self) -> str:
        """This file says that apt could not order a solution. Later workers then ask apt-get."""
        return os.path.join(self._folders.scratch, "unordered")

    def pretend(self) -> Dict[str, str]:
        folder = os.path.join(self._folders.scratch, f"dpkg-{os.getpid()}")
        return dry_run_copy.write(folder, self._cache, self._solver)

    def salvage(
        self, new: List[str], unwanted: List[str], leave_unconfigured: Sequence[str] = ()
    ) -> List[str]:
        with self._running_scripts(self._promise), self._answers_in_force():
            broken = repair.salvage(new, unwanted, leave_unconfigured)
        if self._preseeding:
            self._preseeding.withdraw()
        return broken

    def mark(self, wanted: List[str], hold: List[str], release: List[str]) -> None:
        for verb, names in (("manual", wanted), ("hold", hold), ("unhold", release)):
            _apt_mark(verb, names)

    def mark_automatic(self, packages: List[str]) -> None:
        _apt_mark("auto", packages)

    def prepare_scripts(self, scripts: Scripts, folders: Folders) -> None:
        self._scripts, self._folders = scripts, folders

    @contextmanager
    def _running_scripts(self, promise: Promise) -> Iterator[None]:
        """Sets up what package scripts run under, and keeps the promise on disk meanwhile."""
        scrubber.known.add(stored_passwords())
        with ExitStack() as stack:
            stack.enter_context(unfinished.promising("apt", promise))
            stack.enter_context(system.environment(promise.scripts.variables))
            if not promise.scripts.start_services:
                stack.enter_context(services.held_back())
            yield

    def _answers_in_force(self) -> ContextManager[Any]:
        return self._preseeding.in_force() if self._preseeding else ExitStack()

    def judge_answers(
        self, scripts: Scripts, packages: List[str], incoming: bool, dry_run: bool
    ) -> records.Judgement:
        from pkgbatch.workers.apt.debconf.judging import judge

        paths = self._archive_paths(dry_run=dry_run) if incoming else {}
        with system.environment(scripts.variables):
            return judge(scripts.answers, paths, packages, dry_run)

    def give_answers(self, packages: List[str]) -> records.Judgement:
        from pkgbatch.workers.apt.debconf.reconfiguring import reconfigure

        with self._running_scripts(Promise(self._scripts, packages)):
            return reconfigure(self._scripts.answers, packages)

    def download(self, url: str, verified: bool, folder: str) -> str:
        """Ignores `verified`, since apt never follows a redirect from https to http."""
        return verification.download(url, folder)

    def identify(self, path: str) -> str:
        from pkgbatch.workers.apt.database import build_identity

        return build_identity.identify(path)

    def has_build(self, package: str, build: str) -> bool:
        from pkgbatch.workers.apt.database import build_identity

        return build_identity.is_installed(package, build)

    def read_sources(self) -> None:
        verification.require_readable()

    def clean(self, command: str) -> None:
        file_locks.take(dpkg.admin_path("lock-frontend"))
        cache = apt_pkg.config.find_dir("Dir::Cache::archives")
        file_locks.require_free(os.path.join(cache, "lock"))
        system.output_of([command, "clean"])
        refresh.remove_lists()

    def close(self) -> None:
        """Has nothing to do, since the locks are released when the process ends."""

    def _snapshot(self) -> dpkg.DpkgDatabase:
        self._database = self._database or dpkg.DpkgDatabase()
        return self._database


def create() -> AptWorker:
    return AptWorker()


def _install(installer: Any, status_descriptor: int) -> Optional[str]:
    """Runs dpkg through apt's installer, and returns an error message or None."""
    # apt still removes its outdated binary cache, but leaves the rebuild to whoever needs it.
    apt_pkg.config["Dir::Cache::srcpkgcache"] = ""
    try:
        completed = installer.do_install(status_descriptor) == installer.RESULT_COMPLETED
    except apt_pkg.Error as error:
        return str(error).replace("E:", "")
    return None if completed else "apt did not complete the transaction"


def _apt_mark(verb: str, names: Sequence[str]) -> None:
    if names:  # Without lists, apt-mark refuses any default release.
        system.output_of(["apt-mark", "-oAPT::Default-Release=", verb, "--", *names])
