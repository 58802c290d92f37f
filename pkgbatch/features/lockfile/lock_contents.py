"""This module finds what goes into a lock: the build of each package that the plan needs."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from pkgbatch.engine.hooks import Policy
from pkgbatch.engine.host.host import Host
from pkgbatch.engine.host.surveyor import Surveyor
from pkgbatch.engine.values import Item, Outcome, Outcomes, Request
from pkgbatch.features.lockfile.lock_format import Lock, LockedPackage, module_texts, this_system
from pkgbatch.features.lockfile.lock_policies import LockItem, oldest_first
from pkgbatch.features.lockfile.lock_saving import Archiver
from pkgbatch.plan.states import ModuleState, PackageState
from pkgbatch.protocol.edges import reach
from pkgbatch.protocol.names import why_left_alone
from pkgbatch.protocol.records import Build, Options
from pkgbatch.providers import ProviderError, Standing, Want
from pkgbatch.text import listing

KeyAndVersion = tuple[str, str]
Builds = dict[KeyAndVersion, Build]


class _Met(NamedTuple):
    """This version of a package met an item, when the item's state finished."""

    item: LockItem
    key: str
    version: str


class LockContents:
    """It follows the dry run, and then asks the provider about the packages that matter."""

    def __init__(self, host: Host, surveyor: Surveyor, archiver: Archiver | None) -> None:
        self.archiver = archiver
        self._host = host
        self._surveyor = surveyor
        self._requests: dict[str, set[str]] = {}
        self._upgrades: list[LockItem] = []
        self._met: list[_Met] = []
        self._scopes: dict[Options, set[str]] = {}
        """These are the packages of the states that choose their own repositories."""
        self._versions: dict[str, Sequence[str]] = {}
        """This is what is installed, as the dry run has left it so far."""
        self._moved: set[str] = set()
        self._brought: set[KeyAndVersion] = set()
        self._offered: Builds = {}
        self._earlier: Builds = {}
        self._files: dict[KeyAndVersion, tuple[str, str]] = {}

    def begin(self) -> None:
        packages = self._host.database.packages
        self._versions = {key: entry.versions for key, entry in packages.items() if entry.present}

    def expect(self, item: LockItem) -> None:
        """Gives the item a line in the lock, even if no package turns out to stand for it."""
        self._requests.setdefault(item.text, set())
        if item.want.kind == "upgrade":
            self._upgrades.append(item)

    def expect_module(self, state: ModuleState) -> None:
        """Gives the state a line, so that the lock is refused for a plan with other streams."""
        self.remember()
        self._requests.update((text, set()) for text in module_texts([state], self._host.family))

    def offered(self, builds: Iterable[Build]) -> None:
        """Notes the very files that the solver has chosen."""
        self._offered.update(_by_version(builds))

    def moved(self, outcome: Outcome, *, is_planned: bool) -> None:
        for key, change in {**outcome.changes, **outcome.dependencies}.items():
            self._versions[key] = change.new.split(",") if change.new else ()
            self._moved.add(key)
            if is_planned:
                added = set(self._versions[key]).difference(change.old.split(","))
                self._brought.update((key, version) for version in added)

    def met(self, item: LockItem, state: PackageState, standing: Standing) -> None:
        if item.want.kind == "upgrade":
            return
        for key in standing.packages:
            if key in self._moved and not self._versions[key]:
                continue  # Another package of this item has replaced it.
            fitting = item.fitting(key, self._versions.get(key, ()), self._host)
            if not fitting:
                raise _changed_meanwhile([key])
            version = standing.version if standing.version in fitting else fitting[-1]
            self._met.append(_Met(item, key, version))
            self._requests[item.text].add(key)
            if item.is_file:
                self._note_file(item, key, version)
            elif state.from_repo:
                self._scopes.setdefault(Options(from_repo=state.from_repo), set()).add(key)

    def _note_file(self, item: LockItem, key: str, version: str) -> None:
        try:
            self._files[key, version] = item.text, item.checksum()
        except OSError as error:
            raise ProviderError(f"cannot read {item.want.target}: {error.strerror}") from None
        if self.archiver:
            self.archiver.note_item(item)

    def remember(self) -> None:
        """Notes the builds that are met so far, since the next batch may remove or replace one."""
        known = self._brought | self._earlier.keys()
        if keys := {met.key for met in self._met if (met.key, met.version) not in known}:
            self._earlier.update(self._describe(keys))

    def lock(self, *, upgraded: bool) -> Lock:
        """Raises `ProviderError` rather than return a lock that another host cannot install."""
        named = {met.key for met in self._met}
        # An upgrade stands for every installed package, since another host's may be older.
        others = self._versions.keys() if self._upgrades else {key for key, _ in self._brought}
        builds = self._final(named.union(others))
        on_the_way = (self._brought & self._offered.keys()) - builds.keys()
        builds.update({pair: self._offered[pair] for pair in on_the_way})
        builds = {pair: self._with_origin(build) for pair, build in builds.items()}
        required = self._add_required(builds)
        gone = {pair for pair, build in builds.items() if not build.checksum}
        self._require_obtainable(gone & required, gone - required, upgraded=upgraded)
        return self._as_lock([build for pair, build in builds.items() if pair not in gone])

    @property
    def from_repos(self) -> list[str]:
        """Returns the repositories that states have chosen, which may be off for any other."""
        return [options.from_repo for options in self._scopes if options.from_repo]

    def _final(self, roots: Collection[str]) -> Builds:
        """Returns the builds that the plan ends with. Another process may have changed the host."""
        builds = self._describe(roots)
        expected = {(key, version) for key in roots for version in self._versions.get(key, ())}
        # A provider that cannot pretend has not seen the dry run's changes.
        simulated = {pair: self._offered[pair] for pair in expected & self._offered.keys()}
        builds = {**{p: b for p, b in simulated.items() if b.key in self._moved}, **builds}
        if lost := expected - builds.keys():
            raise _changed_meanwhile(key for key, _ in lost)
        return {
            pair: build
            for pair, build in builds.items()
            if build.key not in self._moved or build.version in self._versions[build.key]
        }

    def _with_origin(self, build: Build) -> Build:
        pair = build.key, build.version
        if pair in self._files:
            repository, checksum = self._files[pair]
            return build._replace(repository=repository, checksum=checksum)
        if build.key in self._moved and pair in self._offered:
            chosen = self._offered[pair]
            build = build._replace(repository=chosen.repository, checksum=chosen.checksum)
        return self.archiver.with_origin(build) if self.archiver else build

    def _add_required(self, builds: Builds) -> set[KeyAndVersion]:
        """Returns the builds that the items stand for or need, having added any that went again."""
        versions = _versions_of(builds, self._host)
        required = set()
        for item, key, version in self._met:
            fitting = [] if item.is_file else item.fitting(key, versions.get(key, ()), self._host)
            required.add((key, fitting[-1] if fitting else version))

        known = {**self._earlier, **builds}
        if lost := required - known.keys():
            raise _changed_meanwhile(key for key, _ in lost)
        newest = {key: (key, each[-1]) for key, each in _versions_of(known, self._host).items()}
        newest.update({key: (key, each[-1]) for key, each in versions.items()})
        needs = {key: known[pair].needs for key, pair in newest.items()}
        direct = (need for pair in required for need in known[pair].needs)
        required.update(newest[key] for key in reach(direct, [needs]) if key in newest)
        builds.update({pair: self._with_origin(known[pair]) for pair in required})
        return required

    def _require_obtainable(
        self, required: set[KeyAndVersion], others: set[KeyAndVersion], *, upgraded: bool
    ) -> None:
        """Takes the builds that no repository has. It refuses those that the lock cannot omit."""
        behind = set() if upgraded else self._upgradable({key for key, _ in others})
        if lacking := required | {pair for pair in others if pair[0] in behind}:
            message = f"no repository has {_spelt(lacking)}, which this host has installed"
            if missing := self._surveyor.outages.missing:
                raise ProviderError(f"{message}; there is no metadata for {listing(missing)}")
            cure = "--upgrade cannot move it, so" if upgraded else "lock with --upgrade, or"
            raise ProviderError(f"{message}; {cure} add its repository or its file to the plan")
        if others:
            message = f"the lock leaves out {_spelt(others)}, which no repository has"
            self._host.context.warn(message, harmless=True)

    def _upgradable(self, keys: Collection[str]) -> set[str]:
        """Returns those that the plan's upgrades may move, and that have a newer version."""
        database = self._host.database
        items = tuple(
            Item(Want("name", key, "latest"))
            for key in sorted(keys)
            if not database.entry(key).held
            and any(not why_left_alone(upgrade.want, key) for upgrade in self._upgrades)
        )
        if not items:
            return set()
        request = Request(PackageState(id="newer versions", packages=()), items)
        with self._host.reading():
            standings = self._load([request], Options())[request].judged
        return {item.want.target for item, own in standings.items() if own.verdict == "unmet"}

    def _describe(self, keys: Collection[str]) -> Builds:
        """Returns these installed packages and their needs, as the repositories offer them."""
        builds = self._closure(keys, Options())
        scopes = dict(self._scopes)
        if self._host.can("excludes") and not all(build.checksum for build in builds.values()):
            scopes[Options(allow_excluded=True)] = set()  # An exclude hides a repository's copy.
        for options, own in scopes.items():
            for pair, build in self._closure(keys, options).items():
                if build.checksum and (build.key in own or not builds.get(pair, build).checksum):
                    builds[pair] = build
        return builds

    def _closure(self, keys: Collection[str], options: Options) -> Builds:
        with self._host.reading():
            self._load([], options)
            return _by_version(self._host.require("locks").closure(sorted(keys)))

    def _load(self, requests: Sequence[Request], options: Options) -> Outcomes:
        """Loads the metadata without the previous lock's pins, which would hide newer versions."""
        return self._surveyor.load(requests, options, Policy())

    def _as_lock(self, builds: Collection[Build]) -> Lock:
        by_version = _by_version(builds)
        versions = _versions_of(by_version, self._host)
        requests = {text: tuple(sorted(keys)) for text, keys in self._requests.items()}
        installed = tuple(key for key in sorted(versions) if self._versions.get(key))
        requests.update({upgrade.text: installed for upgrade in self._upgrades})
        ordered = (by_version[key, v] for key in sorted(versions) for v in versions[key])
        packages = (
            LockedPackage(
                name=build.key,
                version=build.version,
                architecture=build.architecture,
                repository=build.repository or None,
                checksum=build.checksum,
                needs=tuple(need for need in build.needs if need in versions),
            )
            for build in ordered
        )
        system = this_system(self._host.family)
        return Lock(system=system, requests=requests, packages=tuple(packages))


def _by_version(builds: Iterable[Build]) -> Builds:
    return {(build.key, build.version): build for build in builds}


def _versions_of(builds: Builds, host: Host) -> dict[str, list[str]]:
    versions: dict[str, list[str]] = {}
    for key, version in builds:
        versions.setdefault(key, []).append(version)
    return {key: oldest_first(each, host) for key, each in versions.items()}


def _spelt(builds: Iterable[KeyAndVersion]) -> str:
    return listing(f"{key} {version}" for key, version in sorted(builds))


def _changed_meanwhile(keys: Iterable[str]) -> ProviderError:
    names = listing(sorted(set(keys)))
    return ProviderError(f"another process changed {names} while the lock was being made")
