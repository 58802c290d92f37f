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
    Build,
    Commit,
    Database,
    Fault,
    Judgement,
    Layout,
    Metadata,
    PinCheck,
    Scope,
    Scripts,
    Solution,
    Standing,
    Transcript,
    Want,
)
from pkgbatch.providers import systemd
from pkgbatch.providers.bootstrap import command_line, install_bindings
from pkgbatch.providers.interface import (
    Ability,
    Observer,
    Provider,
    ProviderError,
    SolverCrash,
    Unsolvable,
)
from pkgbatch.providers.managers import PackageManager, find_command
from pkgbatch.providers.process import Lifeline, MissingBindings, WorkerProcess
from pkgbatch.providers.scratch import Scratch

Result = TypeVar("Result")

_LACKING: Mapping[str, set[Ability]] = {
    "apt": {"key_database", "excludes"},
    "rpm": {"debconf", "pins"},
}


class NoBindings(StartError):
    """No Python on this host can import the manager's bindings."""


class NativeProvider(Provider):
    """Each call goes to a worker, and a worker serves one transaction at most.

    dnf cannot run a second transaction in one process, and a new process sees new settings and new
    bindings. The next worker is started early, to hide the time that its imports take.
    """

    def __init__(
        self,
        manager: PackageManager,
        environment: Mapping[str, str],
        *,
        best: bool = False,
        systemd_scope: bool = True,
    ) -> None:
        if manager.is_own_bindings and not find_command(manager.command):
            raise StartError("neither yum nor dnf is installed on this host")
        self.name = manager.name
        self.family = manager.family
        self.abilities = frozenset(get_args(Ability)) - _LACKING[manager.family]
        self.manager = manager
        self.interpreter = next(manager.interpreters(), "")
        self._wrapper = systemd.own_scope() if systemd_scope else []
        self._best = best
        self._environment = dict(environment)
        self._lifeline: Lifeline | None = None
        self._worker = self._spawn() if self.interpreter else None
        if self._worker:
            self._worker.warm_up("installed")
        self._successor: WorkerProcess | None = None
        self._scratch = Scratch()
        self._decompress = True
        self._since_lock: list[tuple[str, dict[str, Any]]] = []

    def start(self, observer: Observer) -> str:
        self._observer = observer
        for interpreter in self.manager.interpreters():
            if interpreter != self.interpreter:
                self._retire()
                self.interpreter = interpreter
            try:
                return str(self._call("describe"))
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
        if read_only and not dry_run and not self._call("remounts_usr"):
            raise StartError("/usr is read-only, so no package can change; a dry run still works")
        others_at_work = leftovers.clear()
        if not dry_run:
            self._scratch.downloader_folders = list(self._call("tidy", alone=not others_at_work))
        return changes

    def details(self) -> dict[str, str]:
        self.installed()
        return {
            "bindings": f"{self.manager.bindings}, under {self.interpreter}",
            "reboot": "due" if self.reboot_required() else "not due",
        }

    def recommends(self) -> bool:
        return bool(self._call("recommends"))

    def admits(self, constraint: Constraint, version: str) -> bool:
        return not constraint or bool(self._call("admits", constraint=constraint, version=version))

    def overlap(self, one: Constraint, other: Constraint) -> bool:
        return bool(self._call("overlap", one=one, other=other))

    def installed(self) -> Database:
        return _reply(Database, self._call("installed"))

    def diagnose(self) -> str:
        return str(self._call("diagnose"))

    def inspect(self, wants: Sequence[Want]) -> list[Standing]:
        return list(self._call("inspect", wants=wants))

    def automatic(self, packages: Sequence[str]) -> list[str]:
        return list(self._call("automatic", packages=packages))

    def lock(self) -> None:
        self._call("lock")
        self._since_lock = [("lock", {})]

    def repair(self) -> list[Fault]:
        return list(self._call("repair"))

    def load(self, wants: Sequence[Want], scope: Scope) -> Metadata:
        arguments: dict[str, Any] = {"wants": wants, "folders": self._scratch.folders()}
        scope = scope._replace(best=self._best)
        self._decompress = scope.decompress
        metadata: Metadata = self._call("load", scope=scope, **arguments)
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
        return _reply(Solution, self._call_solver("solve", wants=wants, keep=keep))

    def unsolvable_alone(self, wants: Sequence[Want]) -> list[str]:
        return list(self._call_solver("unsolvable_alone", wants=wants))

    def incoming(self) -> list[Build]:
        return list(self._call("incoming"))

    def archives(self) -> Mapping[str, Sequence[str]]:
        return dict(self._call("archives"))

    def closure(self, packages: Sequence[str]) -> list[Build]:
        return list(self._call("closure", packages=packages))

    def cached(self, package: str, version: str) -> str:
        return str(self._call("cached", package=package, version=version))

    def transcript(self) -> Transcript:
        return _reply(Transcript, self._call("transcript"))

    def fetch(self) -> list[Fault]:
        try:
            return list(self._call("fetch", decompress=self._decompress))
        finally:
            if self._worker is None:  # It was killed, as by Ctrl-C, and may have left copies.
                with suppress(ProviderError):
                    self._call("tidy", alone=False)
                self._retire()

    def prefetch(self, wants: Sequence[Want]) -> None:
        if self.manager.survives_a_kill:  # A kill is how the downloader ends.
            started = self._call("prefetch", wants=wants, first=not self._scratch.downloader)
            self._scratch.downloader = started or self._scratch.downloader

    def expect_more(self) -> None:
        with suppress(ProviderError):  # The call that needs the worker will say why.
            self._successor = self._successor or self._new_worker()

    def commit(self) -> Commit:
        return _reply(Commit, self._call("commit"))

    def pretend(self) -> bool:
        try:
            self._environment.update(self._call("pretend"))
        except ProviderError:  # rpm before 4.14 cannot import a database.
            return False
        self._dismiss_successor()
        self.release()
        return True

    def salvage(
        self, new: Sequence[str], unwanted: Sequence[str], untouched: Sequence[str] = ()
    ) -> list[str]:
        return list(self._call("salvage", new=new, unwanted=unwanted, spared=untouched))

    def mark(self, wanted: Sequence[str], hold: Sequence[str], release: Sequence[str]) -> None:
        self._call("mark", wanted=wanted, hold=hold, release=release)

    def version_locks(self, packages: Sequence[str]) -> Mapping[str, Sequence[str]]:
        return dict(self._call("version_locks", packages=packages)) if self.family == "rpm" else {}

    def set_version_locks(self, locks: Mapping[str, Sequence[str]]) -> None:
        self._call("set_version_locks", locks=locks)

    def reboot_required(self) -> bool:
        return bool(self._call("reboot_required"))

    def mark_automatic(self, packages: Sequence[str]) -> None:
        self._call("mark_automatic", packages=packages)

    def prepare_scripts(self, scripts: Scripts) -> None:
        self._call("prepare_scripts", scripts=scripts, folders=self._scratch.folders())

    def judge_answers(
        self, scripts: Scripts, packages: Sequence[str], *, incoming: bool, dry_run: bool
    ) -> Judgement:
        judgement = self._call(
            "judge_answers", scripts=scripts, packages=packages, incoming=incoming, dry_run=dry_run
        )
        return _reply(Judgement, judgement)

    def give_answers(self, packages: Sequence[str]) -> Judgement:
        return _reply(Judgement, self._call("give_answers", packages=packages))

    def layout(self) -> Layout:
        return _reply(Layout, self._call("layout"))

    def new_folder(self) -> str:
        return self._scratch.new_folder()

    def download(self, url: str, *, verified: bool) -> str:
        # The file is copied, since the download user could still write to its own after a check.
        fetched = self._call("download", url=url, verified=verified, folder=self.new_folder())
        try:
            path = str(shutil.copyfile(fetched, os.path.join(self.new_folder(), "download")))
            os.unlink(fetched)
        except OSError as error:
            raise ProviderError(f"cannot keep {url}: {error}").because("download") from None
        return path

    def identify(self, path: str) -> str:
        return str(self._call("identify", path=path))

    def has_build(self, package: str, build: str) -> bool:
        return bool(self._call("has_build", package=package, build=build))

    def read_sources(self) -> None:
        self._call("read_sources")

    def verify_repository(self, name: str, trial: Layout, key: str, *, pinned: bool) -> str:
        places = {"folder": self.new_folder(), "scratch": self._scratch.folders().scratch}
        return str(
            self._call(
                "verify_repository", name=name, trial=trial, key=key, pinned=pinned, **places
            )
        )

    def check_pins(
        self, selectors: Mapping[str, Sequence[str]], folders: Layout
    ) -> Mapping[str, PinCheck]:
        scratch = self._scratch.folders().scratch
        return dict(self._call("check_pins", selectors=selectors, folders=folders, scratch=scratch))

    def expand(self, text: str) -> str:
        return str(self._call("expand", text=text))

    def imported_keys(self, fingerprints: Sequence[str]) -> list[str]:
        return list(self._call("imported_keys", fingerprints=fingerprints))

    def replace_key(self, fingerprint: str, armoured: str) -> None:
        self._call("replace_key", fingerprint=fingerprint, text=armoured, folder=self.new_folder())

    def clean(self) -> None:
        self._scratch.remove()  # This also ends a download that is still under way.
        self._call("clean", command=self.manager.command)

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
                self._call(earlier, **earlier_arguments)
        try:
            return self._call(operation, **arguments)
        except Unsolvable:
            raise
        except ProviderError as crash:
            raise SolverCrash(str(crash)) from None

    def _call(self, operation: str, **arguments: Any) -> Any:
        worker = self._running()
        if operation in ABANDONABLE:
            arguments["temporary"] = self._scratch.for_native_tools()
        abandonable = operation in ABANDONABLE and self.manager.survives_a_kill
        try:
            return worker.call(operation, arguments, self._observer, abandonable=abandonable)
        except ProviderError:
            if not worker.alive:
                self._retire()
            raise

    def _running(self) -> WorkerProcess:
        if self._worker is None:
            self._worker, self._successor = self._successor or self._new_worker(), None
        return self._worker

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


def _reply(kind: type[Result], result: object) -> Result:
    assert isinstance(result, kind), "the worker has replied with another record"
    return result
