"""These functions decide, by their options, which states may share a transaction."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pkgbatch.plan.states import PackageState
from pkgbatch.protocol.records import Options


def options_of(state: PackageState, host_recommends: bool | None = None) -> Options | None:
    """Returns the state's batching key, or None for a plain removal, which most batches take."""
    own = options_for([state])
    if state.removes and takes_removals(own):
        return None
    return own._replace(recommends=host_recommends) if own.recommends is None else own


def options_for(batch: Sequence[PackageState]) -> Options:
    """Returns the options of the transaction that these compatible states share."""
    shared = {name: getattr(batch[0], name) for name in Options._fields}
    # A removal joins a batch whatever its `recommends` and `from_repo`, so it must not impose them.
    leading = [state for state in batch if not state.removes] or batch
    return Options(**shared)._replace(
        recommends=next((s.recommends for s in leading if s.recommends is not None), None),
        from_repo=next((s.from_repo for s in leading if s.from_repo), None),
        env=tuple(sorted(batch[0].env.items())),
    )


def takes_removals(options: Options) -> bool:
    """Tells whether a plain removal may join. It must not run under a neighbour's settings."""
    return options._replace(recommends=None, from_repo=None) == Options()


def first_batch(
    states: Sequence[PackageState], host_recommends: Callable[[], bool | None]
) -> list[PackageState]:
    """Returns the first state, and all that may share its transaction."""
    states = [state for state in states if not state.runs_last] or states[:1]
    if not states[0].batch:
        return [states[0]]
    mixed = len({state.recommends for state in states if options_of(state)}) > 1
    default = host_recommends() if mixed else None
    options = [(state, options_of(state, default)) for state in states if state.batch]
    chosen = options[0][1] or next((own for _, own in options if own and takes_removals(own)), None)
    with_removals = chosen is None or takes_removals(chosen)
    return [state for state, own in options if own == chosen or (own is None and with_removals)]
