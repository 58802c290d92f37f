"""Under this policy, a locked run takes its packages from saved archives where it can."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from pkgbatch.engine.hooks import Supply
from pkgbatch.engine.host.host import Host, OpenTransaction
from pkgbatch.engine.plan_progress import PlanProgress
from pkgbatch.engine.transaction.credit import module_changes
from pkgbatch.engine.values import Changeset, Failure, Item, Outcome, Request
from pkgbatch.features.archives.supplier import Supplier
from pkgbatch.features.lockfile.lock_format import Lock, request_text
from pkgbatch.features.lockfile.lock_policies import LOCK_HERE, LockItem, RequireLocked
from pkgbatch.protocol.records import Build, ModuleSetting
from pkgbatch.providers import ProviderError, Unsolvable, Want
from pkgbatch.text import listing


def still_to_install(lock: Lock, host: Host) -> list[Build]:
    """Returns the locked builds that the host lacks, apart from the plan's own files."""
    builds = []
    for package in lock.packages:
        entry = host.database.entry(package.name)
        is_there = entry.condition == "installed" and package.version in entry.versions
        if not (is_there or lock.is_a_file(package)):
            builds.append(package.build)
    return builds


class FromArchives(RequireLocked):
    """No want relies on metadata here: each names a version, and the lock's checksum its file."""

    def __init__(
        self,
        host: Host,
        lock: Lock,
        progress: PlanProgress,
        allow_downgrades: bool,
        supplier: Supplier,
    ) -> None:
        super().__init__(host, lock, progress, allow_downgrades)
        self._lock = lock
        self._supplier = supplier
        self._needed_builds: dict[Build, None] = {}

    def supply(self) -> Supply:
        if not self._host.context.dry_run:  # A dry run may have to solve earlier batches again.
            self._needed_builds.clear()
        self._needed_builds.update(dict.fromkeys(still_to_install(self._lock, self._host)))
        archives = self._supplier.copies([b for b in self._needed_builds if b.checksum])
        return Supply(tuple(archives), len(archives) == len(self._needed_builds))

    def saved_download(self, request: Request, item: Item) -> str:
        text = request_text(request.state, item.written, self._host.family)
        builds = [p.build for p in self._lock.packages if p.repository == text and p.checksum]
        if item.written and item.written.sha256:
            builds = [b for b in builds if b.checksum == f"sha256:{item.written.sha256.lower()}"]
        # Without a sha256, only the download can tell two URLs apart that read alike.
        copies = self._supplier.copies(builds) if len(builds) == 1 else []
        return copies[0].path if copies else ""

    def _constrained(self, request: Request, items: list[LockItem]) -> Request:
        for own in items:
            self._require_stream(own.want)
        members = [
            own._replace(item=replace(own.item, is_member=own.want.kind == "group"))
            for own in items
        ]
        return super()._constrained(request, members)

    def _require_stream(self, want: Want) -> None:
        """A profile never switches a stream, since that may be a database's next major version."""
        module, stream, _ = _profile_of(want)
        enabled = self._host.database.module(module).stream
        if stream and enabled not in ("", stream):
            cure = f"to switch, add the state {{module: {module}:{stream}}}"
            message = f"the stream {module}:{enabled} is enabled; {cure}"
            raise ProviderError(message).because("conflict")

    def _exact(self, item: LockItem) -> list[Want]:
        if item.want.kind == "group":
            return [self._newest(key)._replace(hold=item.want.hold) for key in self._keys(item)]
        return [want._replace(from_repo=None) for want in super()._exact(item)]

    def violations(self, transaction: OpenTransaction, changeset: Changeset) -> dict[str, Failure]:
        found = super().violations(transaction, changeset)
        stranded = self._stranded(transaction, changeset)
        message = (
            f"{listing(stranded)} would have to move too, and the lock has no version for that"
        )
        return {**found, **dict.fromkeys(stranded, Failure("drift", message, advice=LOCK_HERE))}

    def _stranded(self, transaction: OpenTransaction, changeset: Changeset) -> list[str]:
        """Returns the packages that would go only because others take their locked versions.

        A repository would have versions of them that fit, but the solver sees only the archives.
        """
        entry = self._host.database.entry
        moves = {key: new for key, new in changeset.solution.outcome.items() if entry(key).present}
        unasked = {key for key, new in moves.items() if not new.present} - changeset.askers.keys()
        unasked -= {*changeset.solution.permitted}
        items = [
            Item(Want("name", key, constraint=(("=", new.versions[-1]),), keeps_mark=True))
            for key, new in moves.items()
            if new.present and not any(r.state.allow_remove for r in changeset.askers.get(key, ()))
        ]
        if unasked and items:
            with suppress(Unsolvable):
                alone = transaction.solve([next(iter(changeset.targets)).with_items(items)])
                return sorted(unasked.intersection(alone.solution.outcome))
        return []

    def _verify(self, request: Request) -> Outcome:
        outcome = super()._verify(request)
        for item in self._items.get(request.state.id, ()):
            if item.want.may_be_module:
                outcome = outcome.then(self._enable_stream(item))
        return outcome

    def _enable_stream(self, item: LockItem) -> Outcome:
        """Does for a profile what dnf would. Its packages themselves say which stream is theirs."""
        host = self._host
        module, stream, profile = _profile_of(item.want)
        if not (stream or host.context.dry_run):
            origins = host.require("modules").modular_packages()
            pairs = (origins.get(key, "").partition(":") for key in self._keys(item))
            stream = next((own for name, _, own in pairs if name == module), "")
        before = host.database
        profiles = tuple(sorted(filter(None, {*before.module(module).profiles, profile})))
        setting = ModuleSetting(stream, profiles)
        if not stream or setting == before.module(module):
            return Outcome()
        with host.transaction(more=True) as transaction:
            transaction.set_modules({module: setting})
        return Outcome(modules=module_changes(before, host.database))


def _profile_of(want: Want) -> tuple[str, str, str]:
    """Splits `MODULE:STREAM/PROFILE`, of which only the module is always there."""
    if not want.may_be_module:
        return "", "", ""
    name, _, profile = want.target.partition("/")
    module, _, stream = name.partition(":")
    return module, stream, profile
