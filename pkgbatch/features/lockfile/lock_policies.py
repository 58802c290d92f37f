"""These policies hold a run to a lock: its wants become exact, and nothing else may come in."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property, cmp_to_key
from typing import NamedTuple

from pkgbatch.engine.batches.requests import request_for
from pkgbatch.engine.batches.updates import skipped_notes
from pkgbatch.engine.hooks import Policy
from pkgbatch.engine.host.host import Host, OpenTransaction
from pkgbatch.engine.plan_progress import PlanProgress
from pkgbatch.engine.transaction.guards import without_architecture
from pkgbatch.engine.values import Changeset, Failure, Item, Outcome, Outcomes, Request, for_each
from pkgbatch.features.lockfile.lock_format import Lock, LockedPackage, request_text
from pkgbatch.filesystem.files import checksum_of
from pkgbatch.plan.states import PackageState
from pkgbatch.protocol.edges import reach
from pkgbatch.protocol.names import why_left_alone
from pkgbatch.protocol.records import Update
from pkgbatch.providers import Fault, ProviderError, Want
from pkgbatch.text import listing, quote

_LOCK_AGAIN = "if the change is expected, run `pkgbatch lock` again"
LOCK_HERE = "lock on this host, or give the plan an upgrade state, which locks every package"


class LockItem(NamedTuple):
    """This is one item of a state, with the text under which a lock lists it."""

    item: Item
    text: str

    @property
    def want(self) -> Want:
        return self.item.want

    @property
    def is_file(self) -> bool:
        """A URL is a file too, even where it is known to be installed and its want is a name."""
        return self.want.kind == "file" or bool(self.item.written and self.item.written.url)

    def names(self, key: str) -> bool:
        """Tells whether the item spells this package's own name, and not one that it provides."""
        name = without_architecture(key)
        target = self.want.target
        return fnmatchcase(name, target.partition(":")[0]) or target.rpartition(".")[0] == name

    def fitting(self, key: str, versions: Iterable[str], host: Host) -> list[str]:
        """Returns those versions of the package that the item accepts."""
        # The constraint of a virtual name is on the provided version, not on the provider's.
        constraint = self.want.constraint if self.names(key) else ()
        return [version for version in versions if host.admits(constraint, version)]

    def checksum(self) -> str:
        """Returns the checksum of a file or a download. Raises `OSError`."""
        sha256 = self.item.written and self.item.written.sha256
        return f"sha256:{sha256.lower()}" if sha256 else checksum_of(self.want.target)


def items_of(request: Request, family: str) -> list[LockItem]:
    """Returns the items that a lock lists, which are those that install or upgrade."""
    items = (item for item in request.items if not item.want.removes)
    return [LockItem(item, request_text(request.state, item.written, family)) for item in items]


def oldest_first(versions: Iterable[str], host: Host) -> list[str]:
    def compare(one: str, other: str) -> int:
        return -1 if host.is_older(one, other) else 1

    return sorted(versions, key=cmp_to_key(compare))


class PreferLocked(Policy):
    """This policy asks for the lock's versions of the items that it knows, and forbids nothing."""

    def __init__(self, host: Host, lock: Lock) -> None:
        self._provider = host.require_from_start("locks")
        self._prefer(lock.packages)
        self._host = host
        self._requests = lock.requests
        self._origins: dict[Item, LockItem] = {}
        """Maps each exact item to the item of the plan that it stands for."""
        self._by_key: dict[str, dict[str, LockedPackage]] = {}
        self._needs: dict[str, list[str]] = {}
        for package in lock.packages:
            self._by_key.setdefault(package.name, {})[package.version] = package
            self._needs.setdefault(package.name, []).extend(package.needs)

    def _prefer(self, packages: Sequence[LockedPackage]) -> None:
        self.pins = tuple((package.name, package.version) for package in packages)
        self.checksums = tuple(package.checksum for package in packages if package.checksum)

    def constrain(self, request: Request) -> Request:
        items = items_of(request, self._host.family)
        return self._constrained(request, items) if items else request

    def _constrained(self, request: Request, items: list[LockItem]) -> Request:
        """Makes the items exact, and adds one for each dependency that has left the lock."""
        exact = {own.item.wanting(want): own for own in items for want in self._exact(own)}
        self._origins.update(exact)
        needed = self._needed(request.state, items) if request.names_packages else []
        taken = {item.want.target for item in exact}
        taken.update(key for item in items if item.is_file for key in self._keys(item))
        drifted = (key for key in needed if key not in taken and self._has_drifted(key))
        locked_dependencies = [Item(self._newest(key), is_dependency=True) for key in drifted]
        return request.with_items([*exact, *locked_dependencies])

    def _keys(self, item: LockItem) -> Sequence[str]:
        return self._requests.get(item.text, ())

    def _needed(self, state: PackageState, items: list[LockItem]) -> list[str]:
        return reach((key for item in items for key in self._keys(item)), [self._needs])

    def _exact(self, item: LockItem) -> list[Want]:
        want = item.want
        keys = self._keys(item)
        if not keys or item.is_file or want.kind == "group":
            return [want]
        if want.kind == "upgrade":
            due = (key for key in self._behind() if not self._why_skipped(want, key))
            wants = map(self._newest, due)
            return [w._replace(left_alone=want.left_alone, excluded=want.excluded) for w in wants]
        fitting = {key: item.fitting(key, self._versions(key), self._host) for key in keys}
        if not all(fitting.values()):
            return [want]
        exact = want._replace(ensure="installed", arch=None)
        return [
            exact._replace(target=key, constraint=(("=", versions[-1]),))
            for key, versions in fitting.items()
        ]

    def _versions(self, key: str) -> list[str]:
        """Returns a package's locked versions, oldest first."""
        return oldest_first(self._by_key.get(key, ()), self._host)

    def _newest(self, key: str) -> Want:
        """Returns a want for the package's newest locked version."""
        return Want("name", key, constraint=(("=", self._versions(key)[-1]),), keeps_mark=True)

    def _has_drifted(self, key: str) -> bool:
        entry = self._host.database.entry(key)
        locked = self._by_key.get(key)
        return bool(locked and entry.present and locked.keys().isdisjoint(entry.versions))

    def _behind(self) -> Iterator[str]:
        """Yields the installed packages of which the lock has a newer version."""
        for key in self._by_key:
            entry = self._host.database.entry(key)
            newest = self._versions(key)[-1]
            differs = entry.present and newest not in entry.versions
            if differs and self._host.is_older(entry.versions[-1], newest):
                yield key

    def _why_skipped(self, upgrade: Want, key: str) -> str:
        """An upgrade skips what it would skip without a lock."""
        why = why_left_alone(upgrade, key, without_architecture(key))
        return why or ("held" if self._host.database.entry(key).held else "")


class RequireLocked(PreferLocked):
    """This policy fails with `drift` whatever departs from the lock, or the lock from the plan."""

    corrections = 12  # A virtual name may have many providers that the lock lacks.
    fixes_versions = True

    def __init__(
        self, host: Host, lock: Lock, progress: PlanProgress, allow_downgrades: bool
    ) -> None:
        lock.require_system(host.family)
        super().__init__(host, lock)
        self._allow_downgrades = allow_downgrades
        self._progress = progress
        self._items: dict[str, list[LockItem]] = {}
        """Maps the id of each state so far to its items."""

    def _constrained(self, request: Request, items: list[LockItem]) -> Request:
        self._items[request.state.id] = items
        for item in items:
            if cause := self._why_unusable(item):
                raise ProviderError(cause).because("drift", _LOCK_AGAIN)
        constrained = super()._constrained(request, items)
        for want in constrained.wants:
            versions = [v for _, v in want.constraint if v in self._by_key.get(want.target, ())]
            if versions and (cause := self._why_no_downgrade(want.target, versions)):
                raise ProviderError(cause).because("drift")
        return constrained

    def _why_unusable(self, item: LockItem) -> str | None:
        """Says how the lock's answer to an item contradicts the item, as an edited lock may."""
        listed = self._requests.get(item.text)
        text = quote(item.text)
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
            if not item.fitting(key, self._versions(key), self._host):
                return f"the plan asks for {text}, and the lock has {listing(self._versions(key))}"
        return None

    def _why_another_file(self, item: LockItem) -> str | None:
        name = item.text.removeprefix("file ")
        try:
            actual = item.checksum()
        except OSError as error:
            return f"cannot read {name}: {error.strerror}"
        locked = [c for key in self._requests[item.text] for c in self._checksums(key)]
        return None if actual in locked else _mismatch(name, actual, listing(locked) or "none")

    def _keys(self, item: LockItem) -> Sequence[str]:
        """URLs with the same host and file name share a text. Their checksums tell them apart."""
        keys = super()._keys(item)
        if item.is_file and len(keys) > 1:
            checksum = item.checksum()
            return [key for key in keys if checksum in self._checksums(key)]
        return keys

    def _checksums(self, key: str) -> list[str]:
        return [package.checksum for package in self._by_key[key].values() if package.checksum]

    def _needed(self, state: PackageState, items: list[LockItem]) -> list[str]:
        needed = super()._needed(state, items)
        for key in needed:
            if key not in self._by_key and self._host.database.entry(key).present:
                message = f"it needs {key}, and the lock does not have it"
                raise ProviderError(message).because("drift", _LOCK_AGAIN)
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
        entry = self._host.database.entry(key)
        if self._allow_downgrades or not entry.present or versions[-1] in entry.versions:
            return None
        installed = entry.versions[-1]
        if not self._host.is_older(versions[-1], installed):
            return None
        if any(self._moves_anyway(item, key) for item in self._all_items()):
            return None
        return (
            f"{key} {installed} is installed, and the lock has the older {versions[-1]}; "
            "lock again, or pass --allow-downgrades"
        )

    def _all_items(self) -> Iterator[LockItem]:
        family = self._host.family
        for items in self._items.values():
            yield from items
        for state in self._progress.package_states:
            if state.id not in self._items:
                yield from items_of(request_for(state, family), family)

    def _moves_anyway(self, item: LockItem, key: str) -> bool:
        """Tells whether the item would move this installed package without a lock too."""
        if key not in self._requests.get(item.text, ()):
            return False
        if item.is_file or item.want.kind != "name":
            return item.is_file
        if item.names(key):
            installed = self._host.database.entry(key).versions[-1]
            return not self._host.admits(item.want.constraint, installed)
        return self._is_unmet(item)  # On rpm, `name-1.0` is a name too.

    def _is_unmet(self, item: LockItem) -> bool:
        return self._host.inspect_want(item.want._replace(ensure="installed")).verdict == "unmet"

    def violations(self, transaction: OpenTransaction, changeset: Changeset) -> dict[str, Failure]:
        found = {}
        for build in transaction.incoming(changeset):
            name = f"{build.key} {build.version}"
            versions = self._by_key.get(build.key, {})
            locked = versions.get(build.version)
            ending = changeset.solution.outcome[build.key].versions
            is_asked = any(r.may_downgrade for r in changeset.askers.get(build.key, ()))
            if locked is None:
                other = f"has {listing(versions)}" if versions else "does not have it"
                is_behind = not versions and self._host.database.entry(build.key).present
                advice = LOCK_HERE if is_behind else _LOCK_AGAIN
                found[build.key] = _drift(f"it needs {name}, and the lock {other}", advice)
            elif not is_asked and (cause := self._why_no_downgrade(build.key, ending)):
                found[build.key] = Failure("drift", cause)
            elif locked.checksum is None:
                found[build.key] = _drift(f"the lock has no checksum for {name}", "lock again")
            elif _differ(build.checksum, locked.checksum):
                subject = f"{name} in {build.repository}"
                found[build.key] = _drift(_mismatch(subject, build.checksum, locked.checksum))
        return found

    def archive_faults(self) -> list[Fault]:
        """The managers trust some files unread: apt any in its cache that has the right size."""
        archives = {} if self._host.context.dry_run else self._provider.archives()
        causes = {key: self._why_not(key, paths) for key, paths in archives.items()}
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
        return for_each((r for r, o in outcomes.items() if o.met and not o.failure), self._verify)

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
                    return Outcome(failure=_drift(f"{cause}, which it does not provide"))
        return Outcome()

    def _skipped(self, upgrade: Want) -> Iterator[Update]:
        for key in self._behind():
            yield Update(key, self._versions(key)[-1], obstacle=self._why_skipped(upgrade, key))


def _drift(message: str, advice: str = _LOCK_AGAIN) -> Failure:
    return Failure("drift", message, advice=advice)


def _differ(one: str, other: str) -> bool:
    """Checksums of two kinds say nothing of each other."""
    return one != other and one.partition(":")[0] == other.partition(":")[0]


def _mismatch(subject: str, actual: str, locked: str) -> str:
    return f"{subject} has the checksum {actual}, and the lock has {locked}"
