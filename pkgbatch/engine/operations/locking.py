"""`lock`: a dry run in which every package state runs, and what it would end with."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing
from functools import cmp_to_key

from pkgbatch.engine.checksums import checksum_of
from pkgbatch.engine.context import Flag, RefreshPolicy
from pkgbatch.engine.host.host import Host, Transaction
from pkgbatch.engine.packages.locking import Preferences
from pkgbatch.engine.records.changeset import Changeset
from pkgbatch.engine.records.failure import Failure
from pkgbatch.engine.records.outcome import Outcomes
from pkgbatch.engine.records.request import Request
from pkgbatch.engine.session import Session
from pkgbatch.errors import LockError
from pkgbatch.events import Event
from pkgbatch.plan.model import Plan
from pkgbatch.plan.states import PackageState, RepositoryState
from pkgbatch.providers import ProviderError, Want
from pkgbatch.scheduling.options import Options
from pkgbatch.scheduling.preview import PlannedBatch, preview
from pkgbatch.stored.lockfile import Lock, LockedPackage, requests_of, this_system
from pkgbatch.text import scrub
from pkgbatch.workers.answers import words_of
from pkgbatch.workers.protocol import ONLY_IF_MISSING, Build

_UPGRADE = PackageState(id="the upgrade of the lock", upgrade="all")


def lock(
    plan: Plan,
    previous: Lock | None = None,
    *,
    upgrade: bool = False,
    provider: str | None = None,
    refresh: RefreshPolicy = "auto",
    ignore_repositories: Iterable[str] = (),
    on_event: Callable[[Event], object] | None = None,
    stop: Flag | None = None,
) -> Lock:
    """The builds that the plan would end with on this host, which stays as it is.

    What `previous` has is kept where it still fits. `upgrade` takes the newest versions instead,
    even of installed packages. Raises `LockError`, `PlanError` or `StartError`.
    """
    kept = None if upgrade else previous
    while True:
        session = _Rehearsal(
            provider,
            True,
            refresh,
            on_event=on_event,
            stop=stop,
            strict=True,
            ignore_repositories=ignore_repositories,
        )
        with closing(session):
            try:
                return session.lock(plan, kept, upgrade=upgrade)
            except LockError as error:
                if kept is None or (stop and stop.is_set()):
                    raise
                kept = _without(kept, words_of(str(error)))


def _without(previous: Lock, words: Collection[str]) -> Lock | None:
    """A solver's message names what is in its way, on rpm with its version. None: keep nothing."""
    blamed = {*words, *(word.rsplit("-", 2)[0] for word in words)}
    packages = tuple(package for package in previous.packages if package.name not in blamed)
    requests = {text: keys for text, keys in previous.requests.items() if blamed.isdisjoint(keys)}
    fewer = Lock(system=previous.system, requests=requests, packages=packages)
    return fewer if len(packages) < len(previous.packages) else None


class _Collector(Preferences):
    """Notes what each item stands for, and each build that a solution considers."""

    def __init__(self, host: Host, previous: Lock) -> None:
        super().__init__(host, previous)
        self.requests: dict[str, set[str]] = {}
        self.builds = {
            (p.name, p.version): Build(
                p.name, p.version, p.architecture, p.repository or "", p.checksum or ""
            )
            for p in previous.packages
        }
        self.brought: set[tuple[str, str]] = set()
        self._files: dict[tuple[str, str], tuple[str, str]] = {}
        self._texts: dict[Want, set[str]] = {}
        self._checksums: dict[str, str] = {}

    def constrain(self, request: Request) -> Request:
        texts = list(requests_of(request.state, self._host.family))
        self.requests.update({text: self.requests.get(text, set()) for text in texts})
        urls = {scrub(item.url): item.sha256 for item in request.state.packages if item.url}
        self._checksums.update({url: f"sha256:{sha.lower()}" for url, sha in urls.items() if sha})
        for want, text in zip(request.wants, texts):
            for exact in self._exact(want, text):
                self._texts.setdefault(exact, set()).add(text)
        return super().constrain(request)

    def offences(self, transaction: Transaction, changeset: Changeset) -> dict[str, Failure]:
        self.builds.update({(b.key, b.version): b for b in transaction.incoming(changeset)})
        return {}

    def finished(self, outcomes: Outcomes) -> None:
        for request, outcome in outcomes.items():
            if request.state.id == _UPGRADE.id:
                continue
            for key, change in {**outcome.changes, **outcome.dependencies}.items():
                self.brought.update((key, version) for version in change.new.split(",") if version)
            for want, standing in zip(request.wants, outcome.standings or ()):
                for text in self._texts.get(want, ()) if standing.verdict == "met" else ():
                    self.requests[text].update(standing.packages)
                    self._note_file(want, text, standing.packages, standing.version)

    def _note_file(self, want: Want, text: str, keys: Collection[str], version: str) -> None:
        # A download that is known to be installed has become a name and a version.
        digest = checksum_of(want.target) if want.kind == "file" else self._checksums.get(text)
        for key in keys if digest else ():
            self._files[key, version or want.constraint[0][1]] = text, str(digest)

    def packages(self, installed: list[Build]) -> Iterator[LockedPackage]:
        """Of the builds that the plan ends with, and of those that it needs only on the way."""
        final = {(build.key, build.version): build for build in installed}
        for name in final.keys() | (self.brought & self.builds.keys()):
            build = final.get(name) or self.builds[name]
            offered = build if build.checksum else self.builds.get(name, build)
            origin = self._files.get(name, (scrub(offered.repository), offered.checksum))
            yield LockedPackage(
                name=build.key,
                version=build.version,
                architecture=build.architecture,
                repository=origin[0] or None,
                checksum=origin[1] or None,
                needs=tuple(build.needs),
            )


class _Rehearsal(Session):
    def lock(self, plan: Plan, previous: Lock | None, *, upgrade: bool) -> Lock:
        self._previous, self._outlook.open_ended = previous, True
        host = self._started().host
        self.schedule(plan)
        # Gates, conditions and steps are passed over: another host may well run those states.
        for stage in preview(plan):
            if isinstance(stage, RepositoryState):
                self.run(stage)
            elif isinstance(stage, PlannedBatch):
                self.install(stage.states)
        requests = dict(self._collector.requests)
        if upgrade and self.report().ok:
            self.install([_UPGRADE])
        try:
            builds = self._closure(host, requests) if self.report().ok else []
        except ProviderError as error:
            self._context.errors.append(str(error))
        if not self.report().ok:
            raise LockError(self.report())

        def order(one: LockedPackage, other: LockedPackage) -> int:
            if one.name != other.name:
                return -1 if one.name < other.name else 1
            return -1 if host.admits((("<", other.version),), one.version) else 1

        packages = sorted(self._collector.packages(builds), key=cmp_to_key(order))
        names = {package.name for package in packages}
        return Lock(
            system=this_system(host.family),
            requests={text: tuple(sorted(keys & names)) for text, keys in requests.items()},
            packages=tuple(packages),
        )

    def _closure(self, host: Host, requests: dict[str, set[str]]) -> list[Build]:
        """An upgrade stands for every installed package: they may be newer than another host's."""
        for text in (text for text in requests if text.startswith("upgrade: ")):
            requests[text] = {key for key, e in host.database.packages.items() if e.present}
        roots = {key for keys in requests.values() for key in keys}
        roots.update(key for key, _ in self._collector.brought)
        while not self._context.stopping:
            max_age = None if self._context.refresh == "never" else ONLY_IF_MISSING
            with host.reading():
                if host.survey([], Options(), max_age) is not None:
                    return host.builds.closure(sorted(roots))
        return []

    def _rules(self, host: Host) -> _Collector:
        if self._previous:
            self._previous.expect_system(host.family)
        self._collector = _Collector(host, self._previous or Lock(system=""))
        return self._collector
