"""A `Surveyor` loads the repositories' metadata, and judges requests with it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from pkgbatch.engine.hooks import Policy, SourceKeeper
from pkgbatch.engine.host.fetching import expand
from pkgbatch.engine.host.freshness import Freshness, Refresh
from pkgbatch.engine.host.host import Host
from pkgbatch.engine.host.waiting import Retries
from pkgbatch.engine.values import Outcomes, Request
from pkgbatch.protocol.records import MAX_AGES, Metadata, ModuleSetting, Options, Scope
from pkgbatch.providers import ProviderError
from pkgbatch.providers.outages import Outages


class Surveyor:
    def __init__(self, host: Host, sources: SourceKeeper) -> None:
        self.freshness = Freshness(host.context, host.family)
        self.outages = Outages(host.context.ignore_repositories)
        self.is_offline = False
        """If this is true, the last load read no repository."""
        self._host = host
        self._sources = sources
        self._retries = Retries(host.context)

    def survey(
        self,
        requests: Sequence[Request],
        options: Options,
        refresh: Refresh,
        policy: Policy,
        modules: Mapping[str, ModuleSetting] = {},
    ) -> Outcomes | None:
        """Returns None to ask for a release and another try, as after a busy mirror.

        The `modules` stand in for the host's own settings.
        """
        host = self._host
        supply = policy.supply()
        from_repo = None if supply.is_complete else options.from_repo
        scope = Scope(
            options._replace(from_repo=from_repo and expand(from_repo, host)),
            MAX_AGES[refresh],
            sources=self._sources.simulated,
            pins=policy.pins,
            checksums=policy.checksums,
            decompress=host.context.decompress,
            modules=modules,
            all_streams=policy.all_streams,
            saved=supply.archives,
            offline=supply.is_complete,
        )
        metadata = host.load(requests, scope)
        self.is_offline = scope.offline
        if scope.offline:
            self.outages.note(metadata, refreshed=True)
            self.freshness.refreshed(options.from_repo)
            return host.survey(requests)
        if scope.saved:  # Each build is known by its checksum, so no repository has a better one.
            metadata = metadata._replace(missing=(), required=())
        refreshed = metadata.refreshed or refresh == "always"  # A provider need not say so.
        self.outages.note(metadata, refreshed=refreshed)
        if refresh != "never":
            if self._is_worth_another_refresh(metadata):
                self.freshness.stale = True
                return None
            if refreshed:
                self.freshness.refreshed(options.from_repo)
            self._tell_of_outages(metadata)
        return None if self._sources.mend_pins(host) else host.survey(requests)

    def load(self, requests: Sequence[Request], options: Options, policy: Policy) -> Outcomes:
        """Surveys until that succeeds. The caller releases the host."""
        while not self._host.context.stopping:
            found = self.survey(requests, options, self.freshness.refresh_for([]), policy)
            if found is not None:
                return found
        raise ProviderError("interrupted").because("interrupted", "run again")

    def scope_of_a_query(self) -> Scope:
        """A query's refresh goes to a private copy, so the next batch does not count on it."""
        return Scope(
            max_age=MAX_AGES[self.freshness.refresh_for([])], sources=self._sources.simulated
        )

    def _is_worth_another_refresh(self, metadata: Metadata) -> bool:
        """Returns true if a key has changed at its URL, or if a mirror was only busy."""
        # dnf and yum also refresh when their own `metadata_expire` says so, and do not tell.
        may_be_new = metadata.refreshed or metadata.faults or self._host.family == "rpm"
        if may_be_new and self._sources.renew_keys():
            return True
        heeded = [fault for fault in metadata.faults if not self.outages.ignores(fault.repository)]
        if self._retries.wait_for(heeded):
            return True
        self._retries = Retries(self._host.context)  # Each refresh has retries of its own.
        return False

    def _tell_of_outages(self, metadata: Metadata) -> None:
        if self.outages.faults and self._host.context.strict:
            raise self.outages.error("the result would be in doubt", self.outages.unread)
        for fault in metadata.faults:
            self._host.context.warn(fault.message, harmless=True)
