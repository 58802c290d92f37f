"""Holds a session to a lock: its wants become exact, and nothing else may come in."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pkgbatch.engine.checksums import checksum_of
from pkgbatch.engine.host.host import Host, Transaction
from pkgbatch.engine.records.changeset import Changeset
from pkgbatch.engine.records.failure import Failure
from pkgbatch.engine.records.request import Request
from pkgbatch.engine.transaction.audit import Rules
from pkgbatch.providers import Fault, ProviderError, Want
from pkgbatch.stored.lockfile import Lock, LockedPackage, requests_of
from pkgbatch.text import listing, quote
from pkgbatch.workers.edges import reach
from pkgbatch.workers.protocol import MaintenanceWant
from pkgbatch.workers.sparing import why_spared


class Preferences(Rules):
    """The lock's versions, for the items that it knows. It forbids nothing."""

    def __init__(self, host: Host, lock: Lock) -> None:
        host.builds.expect_support()
        host.builds.pins = tuple((package.name, package.version) for package in lock.packages)
        self._host, self._lock = host, lock
        self._by_key: dict[str, dict[str, LockedPackage]] = {}
        for package in lock.packages:
            self._by_key.setdefault(package.name, {})[package.version] = package
        self._needs = {
            key: [need for package in packages.values() for need in package.needs]
            for key, packages in self._by_key.items()
        }

    def constrain(self, request: Request) -> Request:
        texts = list(requests_of(request.state, self._host.family))
        if request.refusal or not texts:
            return request
        try:
            named = [exact for pair in zip(request.wants, texts) for exact in self._exact(*pair)]
            roots = [key for text in texts for key in self._lock.requests.get(text, ())]
            needed = reach(roots, [self._needs]) if request.state.packages else []
            taken = {want.target for want in named}
            unnamed = [
                _exactly(k, self._newest(k)) for k in needed if k not in taken and self._drifted(k)
            ]
        except ProviderError as error:
            return replace(request, wants=(), refusal=Failure.of_error(error))
        return replace(request, wants=(*named, *unnamed), unnamed=frozenset(unnamed))

    def _exact(self, want: Want, text: str) -> Iterator[Want]:
        keys = self._lock.requests.get(text)
        if keys is None or want.kind in ("file", "group"):
            yield want
        elif want.kind == "upgrade":
            yield from (_exactly(k, self._newest(k)) for k in keys if self._is_due(want, k))
        else:
            for key in keys:
                # The constraint of a virtual name is on the provided version.
                own = want.constraint if key.startswith(want.target) else ()
                fitting = [v for v in self._by_key[key] if self._host.admits(own, v)]
                exact = (("=", fitting[-1] if fitting else self._newest(key)),)
                yield want._replace(target=key, ensure="installed", constraint=exact, arch=None)

    def _newest(self, key: str) -> str:
        return list(self._by_key[key])[-1]

    def _drifted(self, key: str) -> bool:
        entry, locked = self._host.database.entry(key), self._by_key.get(key)
        return bool(locked and entry.present and locked.keys().isdisjoint(entry.versions))

    def _is_due(self, upgrade: Want, key: str) -> bool:
        """An upgrade never goes back, and skips what it would skip without a lock."""
        entry, newest = self._host.database.entry(key), self._newest(key)
        if not entry.present or entry.held or newest in entry.versions:
            return False
        spared = why_spared(upgrade, key, key.partition(":")[0])
        return not spared and self._host.admits((("<", newest),), entry.versions[-1])


class Enforcement(Preferences):
    corrections = 12  # a virtual name may have many providers that the lock lacks

    def _exact(self, want: Want, text: str) -> Iterator[Want]:
        if text not in self._lock.requests:
            raise ProviderError(f"the lock does not have {quote(text)}").because("drift")
        for key in self._lock.requests[text] if want.kind == "file" else ():
            if cause := self._why_not(key, [want.target], text.removeprefix("file ")):
                raise ProviderError(cause).because("drift")
        return super()._exact(want, text)

    def offences(self, transaction: Transaction, changeset: Changeset) -> dict[str, Failure]:
        found = {}
        for build in transaction.incoming(changeset):
            versions, name = self._by_key.get(build.key, {}), f"{build.key} {build.version}"
            locked = versions.get(build.version)
            if locked is None:
                other = f"has {listing(versions)}" if versions else "does not have it"
                found[build.key] = f"it needs {name}, and the lock {other}"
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

    def _why_not(self, key: str, paths: Sequence[str], name: str = "") -> str | None:
        locked = [p.checksum for p in self._by_key[key].values() if p.checksum] or ["sha256:none"]
        for path in paths:
            try:
                actual = [checksum_of(path, kind) for kind in {c.partition(":")[0] for c in locked}]
            except OSError as error:
                return f"cannot read {name or path}: {error.strerror}"
            if set(locked).isdisjoint(actual):
                return _mismatch(name or path, actual[0], locked[-1])
        return None


def _exactly(key: str, version: str) -> Want:
    return MaintenanceWant("name", key, constraint=(("=", version),), keeps_mark=True)


def _differ(one: str, other: str) -> bool:
    return one != other and one.partition(":")[0] == other.partition(":")[0]


def _mismatch(subject: str, actual: str, locked: str) -> str:
    return f"{subject} has the checksum {actual}, and the lock has {locked}"
