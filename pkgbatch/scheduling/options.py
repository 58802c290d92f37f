"""The options that hold for a whole transaction, and so keep states apart."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pkgbatch.plan.states import PackageState
from pkgbatch.protocol.secret import Secret


class Options(NamedTuple):
    recommends: bool | None = None
    from_repo: str | None = None
    env: tuple[tuple[str, Secret], ...] = ()
    start_services: bool = True
    allow_excluded: bool = False

    @property
    def take_removals(self) -> bool:
        """Whether a plain removal may join: its scripts must not get a neighbour's settings."""
        return not self.env and self.start_services and not self.allow_excluded


def options_of(state: PackageState, host_recommends: bool | None = None) -> Options | None:
    """`None` for a plain removal: it installs nothing of its own, so most batches will do."""
    own = options_for([state])
    if state.removes and own._replace(recommends=None, from_repo=None) == Options():
        return None
    return own._replace(recommends=host_recommends) if own.recommends is None else own


def options_for(batch: Sequence[PackageState]) -> Options:
    """What the transaction of these compatible states is told."""
    # A removal joins a batch whatever these two keys say, so it must not impose its own.
    leading = [state for state in batch if not state.removes] or batch
    return Options(
        next((state.recommends for state in leading if state.recommends is not None), None),
        next((state.from_repo for state in leading if state.from_repo), None),
        tuple(sorted(batch[0].env.items())),
        batch[0].start_services,
        batch[0].allow_excluded,
    )


def first_batch(
    states: Sequence[PackageState], host_recommends: Callable[[], bool | None]
) -> list[PackageState]:
    """The first state, and all that may share its transaction."""
    states = [state for state in states if not state.autoremove] or states[:1]
    if not states[0].batch:
        return [states[0]]
    mixed = len({state.recommends for state in states if options_of(state)}) > 1
    default = host_recommends() if mixed else None
    options = [(state, options_of(state, default)) for state in states if state.batch]
    chosen = options[0][1] or next((own for _, own in options if own and own.take_removals), None)
    riders = chosen is None or chosen.take_removals
    return [state for state, own in options if own == chosen or (own is None and riders)]
