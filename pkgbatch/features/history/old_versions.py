"""`OldVersions` follows the versions that a run takes away, and tells if an undo could get them."""

from __future__ import annotations

import os
from collections.abc import Collection
from contextlib import suppress
from typing import TYPE_CHECKING

from pkgbatch.engine.hooks import Policy
from pkgbatch.engine.host.host import Host
from pkgbatch.engine.host.surveyor import Surveyor
from pkgbatch.engine.values import Changeset
from pkgbatch.protocol.records import Build, Options
from pkgbatch.providers import ProviderError
from pkgbatch.report import Loss

if TYPE_CHECKING:
    from pkgbatch.features.archives.archive_folder import ArchiveFolder


def purged_by(host: Host, changeset: Changeset) -> set[str]:
    """Returns the packages that the changeset would purge. rpm has no such notion."""
    purges = (r for r in changeset.targets if r.state.ensure == "purged" and host.family == "apt")
    asked = {key for request in purges for key in changeset.packages_of(request)}
    return asked.intersection(changeset.solution.outcome)


def reinstalled_by(changeset: Changeset) -> set[str]:
    """Returns the packages that get another build of their version. An undo goes by versions."""
    items = (pair for targets in changeset.targets.values() for pair in targets.items())
    return {key for item, keys in items if item.want.reinstall for key in keys}


class OldVersions:
    def __init__(self) -> None:
        self.gone: set[Build] = set()
        self.purged: set[str] = set()
        self.archives: ArchiveFolder | None = None
        """The run was given this folder, in which its undo will look too."""
        self.cached: dict[Build, str] = {}
        """Maps a version to its file in the manager's cache, or to an empty string."""
        self._first: dict[str, Collection[str]] = {}
        """Maps each package to its versions before the run. An undo needs no others."""
        self._offered: set[Build] = set()
        """The host's metadata says that a repository has these."""
        self._saved: set[Build] = set()
        self._new: set[str] = set()
        """Before the run, the host had nothing of these packages."""
        self._reinstalled: set[str] = set()

    def outgoing(self, host: Host, changeset: Changeset) -> list[Build]:
        """Returns the versions from before the run that the changeset would take away."""
        builds = []
        for key, after in changeset.solution.outcome.items():
            before = host.database.entry(key)
            installed = before.versions if before.present else ()
            if key not in self._first and before.condition == "absent":
                self._new.add(key)
            first = self._first.setdefault(key, installed)
            staying = after.versions if after.present else ()
            builds += [Build(key, v, "") for v in installed if v in first and v not in staying]
        return builds

    def before_commit(self, host: Host, changeset: Changeset) -> None:
        """Asks the repositories now, since their metadata is loaded."""
        if host.can("locks") and (outgoing := self.outgoing(host, changeset)):
            self.gone.update(outgoing)
            with suppress(ProviderError):
                self._offered.update(host.require("locks").obtainable(outgoing))

    def after_commit(self, host: Host, changeset: Changeset) -> None:
        """Asks the cache only now, since a hook may have emptied it."""
        entry = host.database.entry
        self._reinstalled |= reinstalled_by(changeset)
        self.purged.update(k for k in purged_by(host, changeset) if entry(k).condition == "absent")
        self.gone = {
            b
            for b in self.gone
            if not (entry(b.key).present and b.version in entry(b.key).versions)
        }
        for build in self.gone - self._offered - self.cached.keys():
            with suppress(ProviderError):
                self.cached[build] = host.require("locks").cached(build.key, build.version)

    def look_further(self, host: Host, surveyor: Surveyor, kept: Collection[Build]) -> None:
        """Looks in the run's folder, and in the host's metadata if the batch did without that."""
        if self.archives and (lacking := self._not_at_hand(kept)):
            from pkgbatch.features.history.vouching import version_of, vouched_for  # Few need it.

            present = filter(self.archives.has, vouched_for(lacking, self.archives))
            self._saved.update(map(version_of, present))
        if surveyor.is_offline and (lacking := self._out_of_reach(kept)):
            with suppress(ProviderError), host.reading():
                if surveyor.survey([], Options(), "never", Policy()) is not None:
                    self._offered.update(host.require("locks").obtainable(lacking))

    @property
    def affected(self) -> set[str]:
        """Returns the packages of which something from before the run has gone."""
        return {build.key for build in self.gone} | (self.purged | self._reinstalled) - self._new

    def losses(self, kept: Collection[Build]) -> dict[str, Loss]:
        lost: dict[str, Loss] = dict.fromkeys(sorted(self.purged - self._new), "purged")
        lost.update(dict.fromkeys(sorted(self._reinstalled - self._new), "reinstalled"))
        lost.update((build.key, "out_of_reach") for build in self._out_of_reach(kept))
        return lost

    def needs_repositories(self, kept: Collection[Build]) -> bool:
        return not self._offered.isdisjoint(self._not_at_hand(kept))

    def _out_of_reach(self, kept: Collection[Build]) -> list[Build]:
        return [build for build in self._not_at_hand(kept) if build not in self._offered]

    def _not_at_hand(self, kept: Collection[Build]) -> list[Build]:
        cached = (build for build, path in self.cached.items() if os.path.isfile(path))
        return sorted(self.gone.difference(self._saved, cached, kept), key=lambda build: build.key)
