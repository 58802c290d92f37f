"""The options that hold for a whole transaction, and so keep states apart."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pkgbatch.plan.states import PackageState


class Options(NamedTuple):
    recommends: bool | None = None
    from_repo: str | None = None


def options_of(state: PackageState, host_recommends: bool | None = None) -> Options | None:
    """`None` for a plain removal: it installs nothing of its own, so any batch will do."""
    if state.removes and state.recommends is None and state.from_repo is None:
        return None
    return Options(
        host_recommends if state.recommends is None else state.recommends, state.from_repo
    )


def options_for(batch: Sequence[PackageState]) -> Options:
    """What the transaction of these compatible states is told."""
    return Options(
        next((state.recommends for state in batch if state.recommends is not None), None),
        next((state.from_repo for state in batch if state.from_repo), None),
    )


def first_batch(
    states: Sequence[PackageState], host_recommends: Callable[[], bool | None]
) -> list[PackageState]:
    """The first state, and all that may share its transaction."""
    if not states[0].batch:
        return [states[0]]
    mixed = len({state.recommends for state in states if options_of(state)}) > 1
    default = host_recommends() if mixed else None
    options = [(state, options_of(state, default)) for state in states if state.batch]
    chosen = next((own for _, own in options if own), None)
    return [state for state, own in options if own in (chosen, None)]
