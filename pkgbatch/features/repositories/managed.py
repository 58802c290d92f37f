"""This module runs repository states, and keeps them true for the rest of the run."""

from __future__ import annotations

from contextlib import suppress

from pkgbatch.features.repositories.convergence import Repository
from pkgbatch.features.repositories.site import Site
from pkgbatch.plan.states import RepositoryState
from pkgbatch.providers import ProviderError
from pkgbatch.report import StepResult
from pkgbatch.text import listing, scrub

_FAILURES = (ProviderError, OSError, ValueError)


class ManagedRepositories:
    def __init__(self, site: Site) -> None:
        self.site = site
        self._context = site.context
        self._ensured: dict[str, Repository] = {}
        """These are the states of this run that have set up their repository."""

    def ensure(self, state: RepositoryState, *, refreshing: bool) -> StepResult:
        """`refreshing` says that the run is going to refresh the metadata."""
        self._ensured.pop(state.id, None)
        changes: dict[str, str] = {}
        try:
            repository = Repository(state, self.site)
            changes = repository.changes
            repository.converge(refreshing=refreshing)
        except _FAILURES as error:
            with suppress(*_FAILURES):  # What the state wrote earlier must do no harm meanwhile.
                changes.update(self.site.apply(self.site.mended(self.site.disk).disk))
            reason = error.reason if isinstance(error, ProviderError) else "error"
            comment = scrub(str(error))
            return StepResult(
                id=state.id, status="failed", comment=comment, reason=reason, changes=changes
            )
        if state.ensure == "installed":
            self._ensured[state.id] = repository
        if not changes:
            comment = "already removed" if state.ensure == "removed" else "already set up"
            return StepResult(id=state.id, status="unchanged", comment=comment)
        verb = ("removed", "remove") if state.ensure == "removed" else ("set up", "set up")
        comment = f"{self._context.tense(*verb)} the repository"
        if repository.corrections and state.ensure == "installed":
            verb = ("corrected", "correct")
            comment = f"{self._context.tense(*verb)} {listing(repository.corrections, 4, '; ')}"
            comment = self._context.redact(comment)
        if repository.is_unread:
            comment += " without reading it, since the archives have every package"
        return StepResult(id=state.id, status="changed", comment=comment, changes=changes)

    def renew_keys(self) -> bool:
        """Catches up with a refresh that no state foresaw. Returns whether a key has changed."""
        renewed = False
        for name, repository in self._ensured.items():
            try:
                if repository.renew_key():
                    self._tell(f"the key of {name} has changed at its URL", repository.changes)
                    renewed = True
            except _FAILURES as error:
                self._context.warn(f"the key of {name} was not renewed: {error}")
        return renewed

    def mend_pins(self) -> bool:
        """New metadata may show that a pin selects another source too. Returns whether one did."""
        view, faults = self.site.with_safe_pins(self.site.disk)
        if changes := self.site.apply(view):
            self._tell("a pin also selected another source", changes)
        for fault in faults.values():
            self._context.fail(fault)
        return bool(changes)

    def after_transaction(self) -> None:
        """A package has changed the repository files, which must still load and be as asked."""
        cause = "a package changed the repository files"
        failed = set()
        for name, repository in self._ensured.items():
            repository.changes.clear()
            try:
                repository.converge(refreshing=False)
            except _FAILURES as error:
                self._context.fail(f"{cause}, and {name} is no longer as asked: {error}")
                failed.add(name)
            self._tell(cause, repository.changes)
        with suppress(OSError):  # If the sources do not load, the manager says why below.
            view, faults = self.site.mended(self.site.disk)
            self._tell(cause, self.site.apply(view))
            for name in faults.keys() - failed:
                self._context.fail(f"{cause}, and {name} is no longer as asked: {faults[name]}")
        try:
            self.site.provider.read_sources()
        except ProviderError as error:
            self._context.fail(f"{cause}: {error}")

    def _tell(self, cause: str, changes: dict[str, str]) -> None:
        if changes:
            done = listing(f"{path} {fate}" for path, fate in changes.items())
            self._context.warn(f"{cause}: {done}", harmless=not self._context.dry_run)
