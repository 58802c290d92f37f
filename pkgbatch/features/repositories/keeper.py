"""The engine reaches repository states through this module, which imports the rest on demand."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pkgbatch.engine.core import Engine, Ran
from pkgbatch.engine.hooks import SourceKeeper
from pkgbatch.engine.host.host import Host
from pkgbatch.plan.states import RepositoryState
from pkgbatch.protocol.records import OWN_MARK, Layout
from pkgbatch.providers import ProviderError
from pkgbatch.report import StepResult

if TYPE_CHECKING:
    from pkgbatch.features.repositories.managed import ManagedRepositories


class RepositoryKeeper(SourceKeeper):
    def __init__(self) -> None:
        self._managed: ManagedRepositories | None = None
        self._layout: Layout | None = None
        self._stamp: object = None

    @property
    def simulated(self) -> Layout | None:
        return self._managed.site.simulated if self._managed else None

    def run(self, engine: Engine, state: RepositoryState) -> Ran:
        host = engine.host
        refreshing = engine.surveyor.freshness.will_refresh(engine.progress.package_states)
        try:
            if state.ensure == "installed" and not getattr(state.repository, host.family, None):
                comment = "nothing to do on this host"
                result = StepResult(id=state.id, status="unchanged", comment=comment)
            else:
                managed = self._started(host)
                managed.site.is_offline = lambda: engine.policy.supply().is_complete
                result = managed.ensure(state, refreshing=refreshing)
        except ProviderError as error:
            comment = str(error)
            result = StepResult(id=state.id, status="failed", comment=comment, reason=error.reason)
        return Ran(result, stale=bool(result.changes))

    def renew_keys(self) -> bool:
        return self._managed is not None and self._managed.renew_keys()

    def mend_pins(self, host: Host) -> bool:
        if not host.can("pins"):
            return False
        try:
            return bool(self._managed or self._has_pins(host)) and self._started(host).mend_pins()
        except OSError as error:
            raise ProviderError(f"cannot mend a pin: {error}").because("repository") from None

    def watch(self, host: Host) -> None:
        if host.can("sources") and not host.context.dry_run and self._stamp is None:
            self._stamp = self._current_stamp(host)

    def review(self, host: Host) -> None:
        """Fails the run if package scripts have left the sources unusable."""
        stamp, self._stamp = self._stamp, None
        if stamp is not None and stamp != self._current_stamp(host):
            try:
                self._started(host).after_transaction()
            except ProviderError as error:
                host.context.fail(f"the sources could not be read again: {error}")
            finally:
                host.release(more=True)

    def _folders(self, host: Host) -> Layout:
        self._layout = self._layout or host.require("sources").layout()
        return self._layout

    def _has_pins(self, host: Host) -> bool:
        for path in Path(self._folders(host).pins).glob("*.pref"):
            with suppress(OSError):
                if OWN_MARK.encode() in path.read_bytes():
                    return True
        return False

    def _current_stamp(self, host: Host) -> object:
        """Returns a value that differs once any repository file has changed."""
        layout = self._folders(host)
        folders = filter(None, (layout.sources, layout.pins, layout.keys, *layout.others))
        paths = [path for folder in folders for path in Path(folder).glob("*")]
        paths += [Path(layout.main)] if layout.main else []
        statuses = {path: path.stat() for path in paths if path.exists()}
        return {path: (status.st_ctime_ns, status.st_size) for path, status in statuses.items()}

    def _started(self, host: Host) -> ManagedRepositories:
        if self._managed is None:
            from pkgbatch.features.repositories.managed import ManagedRepositories
            from pkgbatch.features.repositories.site import Site

            provider = host.require("sources", "repository states")
            site = Site(provider, host.context, partial(host.release, more=True))
            self._managed = ManagedRepositories(site)
        return self._managed
