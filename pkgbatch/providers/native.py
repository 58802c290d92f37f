"""The provider for the built-in managers: each call goes to a worker under the system's Python."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pkgbatch.errors import StartError
from pkgbatch.plan.constraints import Constraint
from pkgbatch.providers import bootstrap, systemd
from pkgbatch.providers.interface import Observer, Provider, ProviderError, Unsolvable
from pkgbatch.providers.managers import Manager, which
from pkgbatch.providers.process import MissingBindings, Worker
from pkgbatch.providers.records import (
    Commit,
    Database,
    Entry,
    Fault,
    Metadata,
    Scope,
    Solution,
    Standing,
    Want,
)
from pkgbatch.providers.scratch import Scratch


class NoBindings(StartError):
    pass


class NativeProvider(Provider):
    """A worker serves one transaction at most: dnf cannot run a second in one process, and a new
    process sees new settings and new bindings. The next is started early, to hide its imports."""

    def __init__(self, manager: Manager) -> None:
        if manager.is_own_bindings and not which(manager.command):
            raise StartError("neither yum nor dnf is installed on this host")
        self.name, self.family = manager.name, manager.family
        self.manager = manager
        self.interpreter = next(manager.interpreters(), "")
        self._wrapper = systemd.own_scope()
        self._environment: dict[str, str] = {}
        self._worker = self._spawn() if self.interpreter else None
        if self._worker:
            self._worker.warm_up("installed")
        self._successor: Worker | None = None
        self._scratch = Scratch()
        self._session: list[tuple[str, dict[str, Any]]] = []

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
                if self._wrapper and not self._worker:  # systemd is out of reach, as from a chroot
                    self._wrapper = []
                    return self.start(observer)
                raise StartError(f"{self.name} cannot start: {error}") from None
        raise NoBindings(
            f"the Python bindings for {self.name} are not installed; "
            f"run `{bootstrap.spelt(self.manager)}`, or pass --bootstrap"
        )

    def expect_writable(self) -> None:
        if os.statvfs("/usr").f_flag & os.ST_RDONLY and not self._call("remounts_usr"):
            raise StartError("/usr is read-only, so no package can change; a dry run still works")

    def recommends(self) -> bool:
        return bool(self._call("recommends"))

    def admits(self, constraint: Constraint, version: str) -> bool:
        return not constraint or bool(self._call("admits", constraint=constraint, version=version))

    def overlap(self, one: Constraint, other: Constraint) -> bool:
        return bool(self._call("overlap", one=one, other=other))

    def installed(self) -> Database:
        reply = self._call("installed")
        return Database(_entries(reply["packages"]), reply["trouble"], reply["interrupted"])

    def diagnose(self) -> str:
        return str(self._call("diagnose"))

    def inspect(self, wants: Sequence[Want]) -> list[Standing]:
        return [Standing(*fields) for fields in self._call("inspect", wants=wants)]

    def automatic(self, packages: Sequence[str]) -> list[str]:
        return list(self._call("automatic", packages=packages))

    def lock(self) -> None:
        self._call("lock")
        self._session = [("lock", {})]

    def repair(self) -> None:
        self._call("repair")

    def load(self, wants: Sequence[Want], scope: Scope) -> Metadata:
        try:
            fields = {**scope._asdict(), **self._scratch.paths()}
        except OSError as error:
            raise ProviderError(f"cannot make a temporary directory: {error}") from None
        reply = self._call("load", wants=wants, scope=fields)
        self._session.append(("load", {"wants": wants, "scope": {**fields, "max_age": None}}))
        return Metadata(**{**reply, "faults": _faults(reply["faults"])})

    def survey(self, wants: Sequence[Want]) -> list[Standing]:
        try:
            return [Standing(*fields) for fields in self._call_solver("survey", wants=wants)]
        except Unsolvable as crash:
            if len(wants) == 1:
                return [
                    Standing("refused", reason=f"{wants[0].target}: {crash}", code=crash.reason)
                ]
            middle = len(wants) // 2
            return self.survey(wants[:middle]) + self.survey(wants[middle:])

    def solve(self, wants: Sequence[Want], keep: Sequence[str]) -> Solution:
        reply = self._call_solver("solve", wants=wants, keep=keep)
        return Solution(**{**reply, "outcome": _entries(reply["outcome"])})

    def fetch(self) -> list[Fault]:
        return _faults(self._call("fetch"))

    def prefetch(self, wants: Sequence[Want]) -> None:
        if self.manager.survives_a_kill:  # which is how the downloader ends
            started = self._call("prefetch", wants=wants)
            self._scratch.downloader = started or self._scratch.downloader

    def expect_more(self) -> None:
        with suppress(ProviderError):  # the call that needs the worker will say why
            self._successor = self._successor or self._new_worker()

    def commit(self) -> Commit:
        reply = self._call("commit")
        return Commit(reply["started"], _faults(reply["faults"]))

    def pretend(self) -> bool:
        try:
            self._environment = self._call("pretend")
        except ProviderError:  # rpm before 4.14 cannot import a database
            return False
        self._dismiss_successor()
        self.release()
        return True

    def salvage(self, new: Sequence[str], unwanted: Sequence[str]) -> list[str]:
        return list(self._call("salvage", new=new, unwanted=unwanted))

    def mark(self, wanted: Sequence[str], hold: Sequence[str], release: Sequence[str]) -> None:
        self._call("mark", wanted=wanted, hold=hold, release=release)

    def release(self) -> None:
        self._session = []
        self._retire()

    def close(self) -> None:
        self._dismiss_successor()
        self._retire()
        self._scratch.remove()

    def _call_solver(self, operation: str, **arguments: Any) -> Any:
        """A crash of the solver is a verdict on what it was asked, and the batch goes on."""
        if self._worker is None:
            for earlier, earlier_arguments in self._session:
                self._call(earlier, **earlier_arguments)
        try:
            return self._call(operation, **arguments)
        except ProviderError as crash:
            raise Unsolvable(str(crash)).because(crash.reason) from None

    def _call(self, operation: str, **arguments: Any) -> Any:
        worker = self._running()
        abandonable = operation in ("load", "fetch") and self.manager.survives_a_kill
        try:
            return worker.call(operation, arguments, self._observer, abandonable=abandonable)
        except ProviderError:
            if not worker.alive:
                self._retire()
            raise

    def _running(self) -> Worker:
        if self._worker is None:
            self._worker, self._successor = self._successor or self._new_worker(), None
        return self._worker

    def _new_worker(self) -> Worker:
        try:
            return self._spawn()
        except OSError as error:
            raise ProviderError(f"cannot start {self.interpreter}: {error}") from None

    def _spawn(self) -> Worker:
        return Worker(self.interpreter, self.manager.worker, self._environment, self._wrapper)

    def _dismiss_successor(self) -> None:
        successor, self._successor = self._successor, None
        if successor:
            successor.close()

    def _retire(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.close()


def _entries(listed: dict[str, Any]) -> dict[str, Entry]:
    return {key: Entry(tuple(e[0]), e[1], e[2]) if e else Entry() for key, e in listed.items()}


def _faults(listed: list[Any]) -> list[Fault]:
    return [Fault(*fields) for fields in listed]
