"""This provider serves the built-in managers, through a worker under the system's Python."""

from __future__ import annotations

import os
import shutil
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar, get_args

from pkgbatch.errors import StartError
from pkgbatch.filesystem import leftovers
from pkgbatch.plan.constraints import Constraint
from pkgbatch.protocol.halving import try_in_halves
from pkgbatch.protocol.records import (
    ABANDONABLE,
    Layout,
    Metadata,
    PinCheck,
    Scope,
    Scripts,
    Solution,
    Standing,
    Want,
)
from pkgbatch.providers import restarts
from pkgbatch.providers.bootstrap import command_line, install_bindings
from pkgbatch.providers.interface import (
    Ability,
    Observer,
    Provider,
    ProviderError,
    Restarts,
    SolverCrash,
    Unsolvable,
)
from pkgbatch.providers.managers import YUM, PackageManager, find_command, own_systemd_scope
from pkgbatch.providers.process import Lifeline, MissingBindings, WorkerProcess
from pkgbatch.providers.scratch import Scratch

Method = TypeVar("Method", bound=Callable[..., object])

_LACKING: Mapping[str, set[Ability]] = {
    "apt": {"key_database", "excludes", "modules", "groups"},
    "rpm": {"debconf", "pins", "decompression", "repacking", "architectures"},
}


class NoBindings(StartError):
    """No Python on this host can import the manager's bindings."""


def _forwarded(declared: Method) -> Method:
    """Makes a method that hands its arguments, as they are, to the worker's one of that name."""
    names = declared.__code__.co_varnames[1:]

    def method(self: NativeProvider, *values: object, **named: object) -> object:
        result = self.call(declared.__name__, **dict(zip(names, values)), **named)
        return list(result) if type(result) is tuple else result

    return method  # type: ignore[return-value]


class NativeProvider(Provider):
    """Each call goes to a worker, and a worker serves one transaction at most.

    dnf cannot run a second transaction in one process, and a new process sees new settings and new
    bindings. The next worker is started early, to hide the time that its imports take.
    """

    recommends = _forwarded(Provider.recommends)
    overlap = _forwarded(Provider.overlap)
    installed = _forwarded(Provider.installed)
    diagnose = _forwarded(Provider.diagnose)
    inspect = _forwarded(Provider.inspect)
    automatic = _forwarded(Provider.automatic)
    repair = _forwarded(Provider.repair)
    incoming = _forwarded(Provider.incoming)
    archives = _forwarded(Provider.archives)
    closure = _forwarded(Provider.closure)
    cached = _forwarded(Provider.cached)
    obtainable = _forwarded(Provider.obtainable)
    download_builds = _forwarded(Provider.download_builds)
    why_no_repack = _forwarded(Provider.why_no_repack)
    repack = _forwarded(Provider.repack)
    still_to_download = _forwarded(Provider.still_to_download)
    fetch = _forwarded(Provider.fetch)
    decompressed = _forwarded(Provider.decompressed)
    transcript = _forwarded(Provider.transcript)
    commit = _forwarded(Provider.commit)
    mark = _forwarded(Provider.mark)
    set_version_locks = _forwarded(Provider.set_version_locks)
    reboot_required = _forwarded(Provider.reboot_required)
    mark_automatic = _forwarded(Provider.mark_automatic)
    give_answers = _forwarded(Provider.give_answers)
    layout = _forwarded(Provider.layout)
    identify = _forwarded(Provider.identify)
    has_build = _forwarded(Provider.has_build)
    read_sources = _forwarded(Provider.read_sources)
    expand = _forwarded(Provider.expand)
    imported_keys = _forwarded(Provider.imported_keys)
    judge_answers = _forwarded(Provider.judge_answers)
    streams = _forwarded(Provider.streams)
    modular_packages = _forwarded(Provider.modular_packages)
    outsiders = _forwarded(Provider.outsiders)
    set_modules = _forwarded(Provider.set_modules)
    groups = _forwarded(Provider.groups)
    set_groups = _forwarded(Provider.set_groups)
    architectures = _forwarded(Provider.architectures)
    offers = _forwarded(Provider.offers)
    sizes = _forwarded(Provider.sizes)

    def __init__(
        self,
        manager: PackageManager,
        environment: Mapping[str, str],
        *,
        best: bool = False,
        systemd_scope: bool = True,
    ) -> None:
        if manager is YUM and not find_command(manager.command):  # yum is its own bindings.
            raise StartError("neither yum nor dnf is installed on this host")
        self.name = manager.name
        self.family = manager.family
        self.abilities = frozenset(get_args(Ability)) - _LACKING[manager.family]
        if manager is YUM:
            self.abilities -= {"archives"}
        self.manager = manager
        self.interpreter = next(manager.interpreters(), "")
        self._wrapper = own_systemd_scope() if systemd_scope else []
        self._best = best
        self._environment = dict(environment)
        self._lifeline: Lifeline | None = None
        self._worker = self._spawn() if self.interpreter else None
        if self._worker:
            self._worker.warm_up("installed")
        self._successor: WorkerProcess | None = None
        self._scratch = Scratch()
        self._has_prefetched = False
        self._is_dry_run = True
        self._since_lock: list[tuple[str, dict[str, Any]]] = []

    def start(self, observer: Observer) -> str:
        self._observer = observer
        for interpreter in self.manager.interpreters():
            if interpreter != self.interpreter:
                self._retire()
                self.interpreter = interpreter
            try:
                return str(self.call("describe"))
            except MissingBindings:
                self._retire()
            except ProviderError as error:
                # systemd is out of reach, as it is from a chroot.
                if self._wrapper and not self._worker:
                    self._wrapper = []
                    return self.start(observer)
                raise StartError(f"{self.name} cannot start: {error}") from None
        raise NoBindings(
            f"the Python bindings for {self.name} are not installed; "
            f"run `{command_line(self.manager)}`, or pass --bootstrap"
        )

    def set_up(
        self, observer: Observer, notify: Callable[[str], None], *, dry_run: bool, bootstrap: bool
    ) -> dict[str, tuple[str, str]]:
        if not dry_run and os.geteuid() != 0:
            raise StartError("changing packages needs root; a dry run does not")
        self._is_dry_run = dry_run
        changes = {}
        try:
            self.start(observer)
        except NoBindings as missing:
            if not bootstrap:
                raise
            if dry_run:
                raise StartError(f"{missing} without --dry-run, which installs nothing") from None
            notify(f"installing {self.manager.bindings}")
            changes = install_bindings(self.manager)
            self.start(observer)
        read_only = os.statvfs("/usr").f_flag & os.ST_RDONLY
        if read_only and not dry_run and not self.call("remounts_usr"):
            raise StartError("/usr is read-only, so no package can change; a dry run still works")
        others_at_work = leftovers.clear()
        if not dry_run:
            self._scratch.outside_folders = list(self.call("tidy", alone=not others_at_work))
        return changes

    def details(self) -> dict[str, str]:
        self.installed()
        return {
            "bindings": f"{self.manager.bindings}, under {self.interpreter}",
            "reboot": "due" if self.reboot_required() else "not due",
            "restart": restarts.summary(),
        }

    def restarts(self, *, replaced: bool, dry_run: bool) -> Restarts:
        return restarts.due(look_at_all=replaced and not dry_run, keep_note=not dry_run)

    def admits(self, constraint: Constraint, version: str) -> bool:
        return not constraint or bool(self.call("admits", constraint=constraint, version=version))

    def lock(self) -> None:
        self.call("lock")
        self._since_lock = [("lock", {})]

    def load(self, wants: Sequence[Want], scope: Scope) -> Metadata:
        folders = self._scratch.folders()
        if scope.dry_run and not self._is_dry_run:  # A query's copy would go out of date.
            folders = folders._replace(scratch=self._scratch.for_one_load())
        arguments: dict[str, Any] = {"wants": wants, "folders": folders}
        scope = scope._replace(best=self._best)
        metadata: Metadata = self.call("load", scope=scope, **arguments)
        self._since_lock.append(("load", {"scope": scope._replace(max_age=None), **arguments}))
        return metadata

    def survey(self, wants: Sequence[Want]) -> list[Standing]:
        """Refuses only the wants on which the solver fails."""
        standings: list[Standing] = []

        def attempt(part: Sequence[Want]) -> bool:
            try:
                standings.extend(self._call_solver("survey", wants=part))
            except (Unsolvable, SolverCrash) as crash:
                if len(part) == 1:
                    reason = f"{part[0].target}: {crash}"
                    standings.append(Standing("refused", reason=reason, code=crash.reason))
                return False
            return True

        try_in_halves(wants, attempt)
        return standings

    def solve(self, wants: Sequence[Want], keep: Sequence[str]) -> Solution:
        solution: Solution = self._call_solver("solve", wants=wants, keep=keep)
        return solution

    def unsolvable_alone(self, wants: Sequence[Want]) -> list[str]:
        return list(self._call_solver("unsolvable_alone", wants=wants))

    def prefetch(self, wants: Sequence[Want]) -> None:
        if self.manager.survives_a_kill:  # A kill is how the downloader ends.
            self.call("prefetch", wants=wants, first=not self._has_prefetched)
            self._has_prefetched = True

    def load_and_prefetch(self, wants: Sequence[Want], scope: Scope) -> None:
        if self.manager.survives_a_kill:
            folders = self._scratch.folders()
            scope = scope._replace(best=self._best, dry_run=True)
            own = folders._replace(scratch=self._scratch.new_private_folder())
            self.call("load_and_prefetch", wants=wants, scope=scope, own=own, folders=folders)

    def expect_more(self) -> None:
        with suppress(ProviderError):  # The call that needs the worker will say why.
            self._successor = self._successor or self._new_worker()

    def pretend(self) -> bool:
        earlier = self._environment
        self._environment = {**earlier, **self.call("pretend")}
        self._dismiss_successor()
        self.release()
        if self.family == "rpm":
            try:
                self.call("verify_copy")
            except ProviderError:
                self._environment = earlier
                self._retire()
                raise
        return True

    def salvage(
        self, new: Sequence[str], unwanted: Sequence[str], untouched: Sequence[str] = ()
    ) -> list[str]:
        return list(self.call("salvage", new=new, unwanted=unwanted, leave_unconfigured=untouched))

    def version_locks(self, packages: Sequence[str]) -> Mapping[str, Sequence[str]]:
        return dict(self.call("version_locks", packages=packages)) if self.family == "rpm" else {}

    def prepare_scripts(self, scripts: Scripts) -> None:
        self.call("prepare_scripts", scripts=scripts, folders=self._scratch.folders())

    def new_folder(self) -> str:
        return self._scratch.new_folder()

    def download(self, url: str, *, verified: bool, **tls: str | bool) -> str:
        # The file is copied, since the download user could still write to its own after a check.
        fetched = self.call("download", url=url, verified=verified, folder=self.new_folder(), **tls)
        try:
            path = str(shutil.copyfile(fetched, os.path.join(self.new_folder(), "download")))
            os.unlink(fetched)
        except OSError as error:
            raise ProviderError(f"cannot keep {url}: {error}").because("download") from None
        return path

    def verify_repository(self, name: str, trial: Layout, key: str, *, pinned: bool) -> str:
        places = {"folder": self.new_folder(), "scratch": self._scratch.folders().scratch}
        return str(
            self.call("verify_repository", name=name, trial=trial, key=key, pinned=pinned, **places)
        )

    def check_pins(
        self, selectors: Mapping[str, Sequence[str]], folders: Layout
    ) -> Mapping[str, PinCheck]:
        scratch = self._scratch.folders().scratch
        return dict(self.call("check_pins", selectors=selectors, folders=folders, scratch=scratch))

    def replace_key(self, fingerprint: str, armoured: str) -> None:
        self.call("replace_key", fingerprint=fingerprint, text=armoured, folder=self.new_folder())

    def replace_metadata_keys(self, name: str, trial: Layout | None, *, dry_run: bool) -> None:
        scratch = self._scratch.folders().scratch if dry_run else ""
        self.call("replace_metadata_keys", name=name, trial=trial, scratch=scratch)

    def add_architectures(self, names: Sequence[str], *, dry_run: bool) -> None:
        variables = self.call("add_architectures", names=names, dry_run=dry_run)
        self._environment = {**self._environment, **variables}
        self._dismiss_successor()

    def clean(self) -> None:
        self._scratch.remove()  # This also ends a download that is still under way.
        self.call("clean", command=self.manager.command)

    def release(self) -> None:
        self._since_lock = []
        self._retire()

    def close(self) -> None:
        self._dismiss_successor()
        self._retire()
        self._scratch.remove()
        lifeline, self._lifeline = self._lifeline, None
        if lifeline:
            lifeline.close()

    def _call_solver(self, operation: str, **arguments: Any) -> Any:
        """Replaces a worker that the solver took down, so that the batch can go on."""
        if self._worker is None:
            for earlier, earlier_arguments in self._since_lock:
                self.call(earlier, **earlier_arguments)
        try:
            return self.call(operation, **arguments)
        except Unsolvable:
            raise
        except ProviderError as crash:
            raise SolverCrash(str(crash)) from None

    def call(self, operation: str, **arguments: Any) -> Any:
        """Runs an operation in the current worker, which is started if there is none."""
        if self._worker is None:
            self._worker, self._successor = self._successor or self._new_worker(), None
        worker = self._worker
        if operation in ABANDONABLE:
            arguments["temporary"] = self._scratch.for_native_tools()
        abandonable = operation in ABANDONABLE and self.manager.survives_a_kill
        try:
            return worker.call(operation, arguments, self._observer, abandonable=abandonable)
        except ProviderError:
            if not worker.alive:
                self._retire()
            raise

    def _new_worker(self) -> WorkerProcess:
        try:
            return self._spawn()
        except OSError as error:
            raise ProviderError(f"cannot start {self.interpreter}: {error}") from None

    def _spawn(self) -> WorkerProcess:
        stop_signal = signal.SIGKILL if self.manager.survives_a_kill else signal.SIGINT
        self._lifeline = self._lifeline or Lifeline(stop_signal)
        return WorkerProcess(
            self.interpreter, self.manager.worker, self._environment, self._wrapper, self._lifeline
        )

    def _dismiss_successor(self) -> None:
        successor, self._successor = self._successor, None
        if successor:
            successor.close()

    def _retire(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.close()
