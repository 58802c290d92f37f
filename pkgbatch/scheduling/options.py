"""The options that hold for a whole transaction, and so keep states apart."""

from __future__ import annotations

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
