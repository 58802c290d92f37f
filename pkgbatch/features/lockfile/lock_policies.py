"""Holds a session to a lock: its wants become exact, and nothing else may come in."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property, cmp_to_key
from typing import NamedTuple

from pkgbatch.engine.batches.updates import skipped_notes
from pkgbatch.engine.host.host import Host, Transaction
from pkgbatch.engine.plan_progress import PlanProgress
from pkgbatch.engine.transaction.audit import Rules
from pkgbatch.engine.transaction.guards import without_architecture
from pkgbatch.engine.values.changeset import Changeset
from pkgbatch.engine.values.failure import Failure
from pkgbatch.engine.values.outcome import Outcome, Outcomes
from pkgbatch.engine.values.request import Request
from pkgbatch.features.lockfile.lock_format import Lock, LockedPackage, requests_of
from pkgbatch.filesystem.files import checksum_of
from pkgbatch.plan.states import PackageState
from pkgbatch.protocol.edges import reach
from pkgbatch.protocol.exclusions import why_left_alone
from pkgbatch.protocol.records import Update
from pkgbatch.providers import Fault, ProviderError, Want
from pkgbatch.text import listing, quote


class Item(NamedTuple):
    """One item of a state, with the text under which a lock lists it."""

    want: Want
    text: str
    is_file: bool = False
    """A URL is a file too, even where it is known to be installed and its want is a name."""
    sha256: str | None = None

    def names(self, key: str) -> bool:
        """Whether the item spells this package's own name, and not something that it provides."""
        name, target = without_architecture(key), self.want.target
        return fnmatchcase(name, target.partition(":")[0]) or target.rpartition(".")[0] == name

    def checksum(self) -> str:
        """The checksum of a file or a download. Raises `OSError`."""
        return f"sha256:{self.sha256.lower()}" if self.sha256 else checksum_of(self.want.target)


def items_of(request: Request, family: str) -> list[Item]:
    pairs = zip(request.wants, requests_of(request.state, family))
    if request.state.upgrade:
        return [Item(want, text) for want, text in pairs]
    written = (package for package in request.state.packages if package.spelling_on(family))
    return [
        Item(want, text, want.kind == "file" or bool(package.url), package.sha256)
        for (want, text), package in zip(pairs, written)
    ]


def oldest_first(versions: Iterable[str], host: Host) -> list[str]:
    def compare(one: str, other: str) -> int:
        return -1 if host.is_older(one, other) else 1

    return sorted(versions, key=cmp_to_key(compare))


class PreferLocked(Rules):
    """Asks for the lock's versions of the items that it knows, and forbids nothing."""

    def __init__(self, host: Host, lock: Lock) -> None:
        host.builds.prefer(lock.packages)
        self._host = host
        self._requests = lock.requests
        self._by_key: dict[str, dict[str, LockedPackage]] = {}
        self._needs: dict[str, list[str]] = {}
        for package in lock.packages:
            self._by_key.setdefault(package.name, {})[package.version] = package
            self._needs.setdefault(package.name, []).extend(package.needs)

    def constrain(self, request: Request) -> Request:
        items = items_of(request, self._host.family)
        if request.refusal or not items:
            return request
        try:
            return self._constrained(request, items)
        except ProviderError as error:
            return replace(request, wants=(), refusal=Failure.of_error(error))

    def _constrained(self, request: Request, items: list[Item]) -> Request:
        named = [want for item in items for want in self._exact(item)]
        needed = self._needed(request.state, items) if request.state.packages else []
        taken = {want.target for want in named}
        taken.update(key for item in items if item.is_file for key in self._keys(item))
        unnamed = [
            _exactly(key, self._versions(key)[-1])
            for key in needed
            if key not in taken and self._has_drifted(key)
        ]
        return replace(request, wants=(*named, *unnamed), unnamed=frozenset(unnamed))

    def _keys(self, item: Item) -> Sequence[str]:
        return self._requests.get(item.text, ())

    def _needed(self, state: PackageState, items: list[Item]) -> list[str]:
        return reach((key for item in items for key in self._keys(item)), [self._needs])

    def _exact(self, item: Item) -> list[Want]:
        want, keys = item.want, self._keys(item)
        if not keys or item.is_file or want.kind == "group":
            return [want]
        if want.kind == "upgrade":
            due = (key for key in self._behind() if not self._why_skipped(want, key))
            wants = (_exactly(key, self._versions(key)[-1]) for key in due)
            return [
                one._replace(left_alone=want.left_alone, excluded=want.excluded) for one in wants
            ]
        fitting = {key: self._fitting(item, key) for key in keys}
        if not all(fitting.values()):
            return [want]
        exact = want._replace(ensure="installed", arch=None)
        return [
            exact._replace(target=key, constraint=(("=", versions[-1]),))
            for key, versions in fitting.items()
        ]

    def _versions(self, key: str) -> list[str]:
        """Oldest first, in whatever order the file has them."""
        return oldest_first(self._by_key.get(key, ()), self._host)

    def _fitting(self, item: Item, key: str) -> list[str]:
        # The constraint of a virtual name is on the provided version, not on the provider's.
        constraint = item.want.constraint if item.names(key) else ()
        return [v for v in self._versions(key) if self._host.admits(constraint, v)]

    def _has_drifted(self, key: str) -> bool:
        entry, locked = self._host.database.entry(key), self._by_key.get(key)
        return bool(locked and entry.present and locked.keys().isdisjoint(entry.versions))

    def _behind(self) -> Iterator[str]:
        """The installed packages of which the lock has a newer version."""
        for key in self._by_key:
            entry, newest = self._host.database.entry(key), self._versions(key)[-1]
            differs = entry.present and newest not in entry.versions
            if differs and self._host.is_older(entry.versions[-1], newest):
                yield key

    def _why_skipped(self, upgrade: Want, key: str) -> str:
        """An upgrade skips what it would skip without a lock."""
        spared = why_left_alone(upgrade, key, without_architecture(key))
        return spared or ("held" if self._host.database.entry(key).held else "")


class RequireLocked(PreferLocked):
    """Fails with `drift` whatever departs from the lock, and a lock that departs from the plan."""

    corrections = 12  # A virtual name may have many providers that the lock lacks.

    def __init__(self, host: Host, lock: Lock, progress: PlanProgress) -> None:
        super().__init__(host, lock)
        self._progress = progress
        self._items: dict[str, list[Item]] = {}
        """The items of each state so far, by its id."""

    def _constrained(self, request: Request, items: list[Item]) -> Request:
        self._items[request.state.id] = items
        for item in items:
            if cause := self._why_unusable(item):
                raise ProviderError(cause).because("drift")
        constrained = super()._constrained(request, items)
        for want in constrained.wants:
            versions = [v for _, v in want.constraint if v in self._by_key.get(want.target, ())]
            if versions and (cause := self._why_no_downgrade(want.target, versions)):
                raise ProviderError(cause).because("drift")
        return constrained

    def _why_unusable(self, item: Item) -> str | None:
        """Says how the lock's answer to an item contradicts the item, as an edited lock may."""
        listed, text = self._requests.get(item.text), quote(item.text)
        if listed is None:
            return f"the lock does not have {text}"
        if not listed and item.want.kind != "group":
            return f"the lock has no package for {text}"
        if item.is_file:
            return self._why_another_file(item)
        if item.want.kind != "name":
            return None
        if item.want.target in self._by_key and not any(map(item.names, listed)):
            return f"the lock has {listing(listed)} for {text}, which is another package"
        for key in listed:
            if not self._fitting(item, key):
                return f"the plan asks for {text}, and the lock has {listing(self._versions(key))}"
        return None

    def _why_another_file(self, item: Item) -> str | None:
        name = item.text.removeprefix("file ")
        try:
            actual = item.checksum()
        except OSError as error:
            return f"cannot read {name}: {error.strerror}"
        locked = [c for key in self._requests[item.text] for c in self._checksums(key)]
        return None if actual in locked else _mismatch(name, actual, listing(locked) or "none")

    def _keys(self, item: Item) -> Sequence[str]:
        """URLs with the same host and file name share a text. Their checksums tell them apart."""
        keys = super()._keys(item)
        if item.is_file and len(keys) > 1:
            checksum = item.checksum()
            return [key for key in keys if checksum in self._checksums(key)]
        return keys

    def _checksums(self, key: str) -> list[str]:
        return [package.checksum for package in self._by_key[key].values() if package.checksum]

    def _needed(self, state: PackageState, items: list[Item]) -> list[str]:
        needed = super()._needed(state, items)
        for key in needed:
            if key not in self._by_key and self._host.database.entry(key).present:
                message = f"it needs {key}, and the lock does not have it"
                raise ProviderError(message).because("drift")
        # The first state answers for the locked packages that no request leads to.
        return [*needed, *self._unreachable] if state.id == self._first_state() else needed

    @cached_property
    def _unreachable(self) -> list[str]:
        requested = (key for keys in self._requests.values() for key in keys)
        return sorted(self._by_key.keys() - set(reach(requested, [self._needs])))

    def _first_state(self) -> str:
        return next(name for name, items in self._items.items() if items[0].want.kind != "upgrade")

    def _why_no_downgrade(self, key: str, versions: Sequence[str]) -> str | None:
        """An old lock must not take a fix away, unless the plan itself asks for that."""
        host, entry = self._host, self._host.database.entry(key)
        if host.context.allow_downgrades or not entry.present or versions[-1] in entry.versions:
            return None
        installed = entry.versions[-1]
        if not host.is_older(versions[-1], installed):
            return None
        if any(self._pins(item, key) for item in self._all_items()):
            return None
        return (
            f"{key} {installed} is installed, and the lock has the older {versions[-1]}; "
            "lock again, or pass --allow-downgrades"
        )

    def _all_items(self) -> Iterator[Item]:
        family = self._host.family
        for items in self._items.values():
            yield from items
        for state in self._progress.package_states:
            if state.id not in self._items:
                yield from items_of(Request.of(state, family), family)

    def _pins(self, item: Item, key: str) -> bool:
        """Whether the item would move this installed package without a lock too."""
        if key not in self._requests.get(item.text, ()):
            return False
        if item.is_file or item.want.kind != "name":
            return item.is_file
        if item.names(key):
            installed = self._host.database.entry(key).versions[-1]
            return not self._host.admits(item.want.constraint, installed)
        return self._is_unmet(item)  # On rpm, `name-1.0` is a name too.

    def _is_unmet(self, item: Item) -> bool:
        return self._host.inspect_want(item.want._replace(ensure="installed")).verdict == "unmet"

    def violations(self, transaction: Transaction, changeset: Changeset) -> dict[str, Failure]:
        found = {}
        for build in transaction.incoming(changeset):
            versions, name = self._by_key.get(build.key, {}), f"{build.key} {build.version}"
            locked = versions.get(build.version)
            ending = changeset.solution.outcome[build.key].versions
            if locked is None:
                other = f"has {listing(versions)}" if versions else "does not have it"
                found[build.key] = f"it needs {name}, and the lock {other}"
            elif cause := self._why_no_downgrade(build.key, ending):
                found[build.key] = cause
            elif locked.checksum is None:
                found[build.key] = f"the lock has no checksum for {name}; lock again"
            elif _differ(build.checksum, locked.checksum):
                found[build.key] = _mismatch(
                    f"{name} in {build.repository}", build.checksum, locked.checksum
                )
        return {key: Failure("drift", message) for key, message in found.items()}

    def faults(self) -> list[Fault]:
        """The managers trust some files unread: apt any in its cache that has the right size."""
        causes = {k: self._why_not(k, paths) for k, paths in self._host.builds.archives().items()}
        return [Fault("drift", [key], cause) for key, cause in causes.items() if cause]

    def _why_not(self, key: str, paths: Sequence[str]) -> str | None:
        locked = self._checksums(key) or ["sha256:none"]
        for path in paths:
            try:
                actual = [checksum_of(path, kind) for kind in {c.partition(":")[0] for c in locked}]
            except OSError as error:
                return f"cannot read {path}: {error.strerror}"
            if set(locked).isdisjoint(actual):
                return _mismatch(path, actual[0], locked[-1])
        return None

    def finished(self, outcomes: Outcomes) -> Outcomes:
        found = {}
        for request, outcome in outcomes.items():
            try:
                if outcome.met and not outcome.failure:
                    found[request] = self._verify(request)
            except ProviderError as error:
                found[request] = Outcome(failure=Failure.of_error(error))
        return found

    def _verify(self, request: Request) -> Outcome:
        """Judges by the host what the state asked for, and not what the lock made of it."""
        for item in self._items.get(request.state.id, ()):
            keys = self._requests.get(item.text, ())
            if item.want.kind == "upgrade":
                return Outcome(notes=skipped_notes(self._skipped(item.want)))
            if item.want.kind == "name" and not item.is_file and not any(map(item.names, keys)):
                self._host.reread()
                if self._is_unmet(item):
                    cause = f"the lock has {listing(keys)} for {quote(item.text)}"
                    return Outcome(failure=Failure("drift", f"{cause}, which it does not provide"))
        return Outcome()

    def _skipped(self, upgrade: Want) -> Iterator[Update]:
        for key in self._behind():
            yield Update(key, self._versions(key)[-1], obstacle=self._why_skipped(upgrade, key))


def _exactly(key: str, version: str) -> Want:
    return Want("name", key, constraint=(("=", version),), keeps_mark=True)


def _differ(one: str, other: str) -> bool:
    """Checksums of two kinds say nothing of each other."""
    return one != other and one.partition(":")[0] == other.partition(":")[0]


def _mismatch(subject: str, actual: str, locked: str) -> str:
    return f"{subject} has the checksum {actual}, and the lock has {locked}"
