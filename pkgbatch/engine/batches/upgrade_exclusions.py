"""An upgrade or an autoremove must leave alone what other states want. This module finds that."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from pkgbatch.engine.batches.requests import request_for
from pkgbatch.engine.values import AutoremoveRequest, Request
from pkgbatch.plan import constraints
from pkgbatch.plan.states import PackageState
from pkgbatch.providers import Want
from pkgbatch.text import quote


class Pin(NamedTuple):
    """A pin is a state whose packages an upgrade or an autoremove may have to leave alone."""

    state: PackageState
    keys: Collection[str] = ()
    """Once the state has run, these are the packages that it turned out to stand for."""


def respecting(pins: Iterable[Pin], request: Request, family: str) -> Request:
    """Returns the request with the exclusions that the other states call for."""
    if request.names_packages:
        return request
    return excluding(request, (pair for pin in pins for pair in _exclusions(request, pin, family)))


def excluding(request: Request, exclusions: Iterable[tuple[str, str]]) -> Request:
    """Returns the request with more names to leave alone, each with its reason."""
    more = tuple(dict.fromkeys(exclusions))
    names = {name for name, _ in more}
    return request.with_items(
        item.wanting(item.want._replace(left_alone=item.want.left_alone + more))
        for item in request.items
        # Under a lock, an upgrade has an item for each package.
        if item.want.kind != "name" or item.want.target not in names
    )


def _exclusions(request: Request, pin: Pin, family: str) -> Iterator[tuple[str, str]]:
    other = request_for(pin.state, family)
    if not other.names_packages:
        return
    named = [want for want in other.wants if want.kind == "name"]
    if isinstance(request, AutoremoveRequest):
        verb = "wanted"
        names = [] if pin.state.removes else [*pin.keys, *(want.target for want in named)]
    else:
        verb = "removed" if pin.state.removes else "pinned"
        names = [want.target for want in named if _fixes_a_version(want)]
        if any(map(_fixes_a_version, other.wants)):
            targets = {want.target for want in other.wants}
            names += [key for key in pin.keys if key not in targets]
    yield from ((name, f"{verb} by the state {quote(pin.state.id)}") for name in names)


def _fixes_a_version(want: Want) -> bool:
    fixed = want.hold or want.from_repo or want.kind in ("file", "url")
    return bool(want.removes or fixed or constraints.can_exclude_newest(want.constraint))
