"""This module runs the state that adds foreign architectures to dpkg. It never removes one."""

from __future__ import annotations

from pkgbatch.engine.core import Ran
from pkgbatch.engine.host.host import Host
from pkgbatch.engine.results import not_run
from pkgbatch.plan.states import ArchitectureState
from pkgbatch.providers import ProviderError
from pkgbatch.report import StepResult
from pkgbatch.text import listing


def add_architectures(host: Host, state: ArchitectureState) -> Ran:
    if host.family != "apt":
        return Ran(not_run(state, "unchanged", "nothing to do on this host"), stale=False)
    try:
        if not (new := _lacking(host, state)):
            comment = f"already there: {listing(state.architectures) or 'none'}"
            return Ran(not_run(state, "unchanged", comment), stale=False)
        with host.transaction(more=True):
            host.require("architectures").add_architectures(new, dry_run=host.context.dry_run)
        if unseen := _lacking(host, state):
            cause = (
                f"apt does not see {listing(unseen)}; add it to APT::Architectures, or unset that"
            )
            raise ProviderError(cause)
    except ProviderError as error:
        return Ran(not_run(state, "failed", str(error), error.reason, error.advice), stale=False)
    comment = f"{host.context.tense('added', 'add')} {listing(new)}"
    changes = dict.fromkeys(new, "added")
    return Ran(StepResult(id=state.id, status="changed", comment=comment, changes=changes), True)


def _lacking(host: Host, state: ArchitectureState) -> list[str]:
    usable = host.require("architectures").architectures()
    return [name for name in dict.fromkeys(state.architectures) if name not in usable]
