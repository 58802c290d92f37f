"""The host's repository files, and what the manager fetches by URL."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, overload

from pkgbatch.engine.context import Context
from pkgbatch.features.repositories.codename import with_codename
from pkgbatch.plan.states import RepositoryState
from pkgbatch.protocol.records import OWN_MARK, Layout
from pkgbatch.providers import Provider, ProviderError
from pkgbatch.providers.interface import CanAddSources
from pkgbatch.report import StepResult

if TYPE_CHECKING:
    from pkgbatch.features.repositories.managed import Repositories


class Sources:
    def __init__(self, provider: Provider, context: Context, release: Callable[[], None]) -> None:
        self._provider, self._context, self._release = provider, context, release
        self._is_able = isinstance(provider, CanAddSources)
        self._repositories: Repositories | None = None
        self._stamp: object = None

    @property
    def imagined(self) -> Layout | None:
        """In a dry run, this has the files as the repository states so far would have left them."""
        return self._repositories.site.simulated if self._repositories else None

    def ensure(self, state: RepositoryState, *, refreshing: bool) -> StepResult:
        """`refreshing` says that the run is going to refresh the metadata."""
        family = self._provider.family
        if state.ensure == "installed" and not getattr(state.repository, family, None):
            return StepResult(id=state.id, status="unchanged", comment="nothing to do on this host")
        try:
            return self._started().ensure(state, refreshing=refreshing)
        except ProviderError as error:
            return StepResult(id=state.id, status="failed", comment=str(error), reason=error.reason)

    @overload
    def expanded(self, text: str) -> str: ...

    @overload
    def expanded(self, text: None) -> None: ...

    def expanded(self, text: str | None) -> str | None:
        """Replaces `$codename` on apt, and the manager's own variables on rpm."""
        if not text or "$" not in text:
            return text
        try:
            is_apt = self._provider.family == "apt"
            return with_codename(text) if is_apt else self.able().expand(text)
        except ValueError as error:
            raise ProviderError(str(error)) from None

    def renew_keys(self) -> bool:
        """This follows a refresh. Returns whether a key has changed, which calls for another."""
        return self._repositories is not None and self._repositories.renew_keys()

    def mend_pins(self) -> bool:
        """This follows a load. Returns whether a pin has changed, which calls for another."""
        if not self._is_able or self._provider.family != "apt":
            return False
        try:
            return bool(self._repositories or self._has_pins()) and self._started().mend_pins()
        except OSError as error:
            raise ProviderError(f"cannot mend a pin: {error}").because("repository") from None

    def watch(self) -> None:
        """This comes before package scripts may run."""
        if self._is_able and not self._context.dry_run and self._stamp is None:
            self._stamp = self._current_stamp()

    def review(self) -> None:
        """This comes after them. The run fails if they have left the sources unusable."""
        stamp, self._stamp = self._stamp, None
        if stamp is not None and stamp != self._current_stamp():
            try:
                self._started().after_transaction()
            except ProviderError as error:
                self._context.fail(f"the sources could not be read again: {error}")
            finally:
                self._release()

    def able(self) -> CanAddSources:
        if not isinstance(self._provider, CanAddSources):
            message = f"the provider {self._provider.name} has no repository states and no URLs"
            raise ProviderError(message).because("unsupported")
        return self._provider

    @cached_property
    def _layout(self) -> Layout:
        return self.able().layout()

    def _has_pins(self) -> bool:
        for path in Path(self._layout.pins).glob("*.pref"):
            with suppress(OSError):
                if OWN_MARK.encode() in path.read_bytes():
                    return True
        return False

    def _current_stamp(self) -> object:
        layout = self._layout
        folders = filter(None, (layout.sources, layout.pins, layout.keys, *layout.others))
        paths = [path for folder in folders for path in Path(folder).glob("*")]
        paths += [Path(layout.main)] if layout.main else []
        statuses = {path: path.stat() for path in paths if path.exists()}
        return {path: (status.st_ctime_ns, status.st_size) for path, status in statuses.items()}

    def _started(self) -> Repositories:
        if self._repositories is None:
            # Most runs need not import these.
            from pkgbatch.features.repositories.managed import Repositories
            from pkgbatch.features.repositories.site import Site

            site = Site(self.able(), self._provider.family, self._context, self._release)
            self._repositories = Repositories(site)
        return self._repositories
