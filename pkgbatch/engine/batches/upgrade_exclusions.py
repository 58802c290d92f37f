"""What other states want, and an upgrade or an autoremove must therefore leave alone."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from pkgbatch.engine.values.outcome import Outcome
from pkgbatch.engine.values.request import Request
from pkgbatch.plan import constraints
from pkgbatch.plan.states import PackageState
from pkgbatch.providers import Want
from pkgbatch.text import quote

Claim = tuple[PackageState, Collection[str]]
"""A state, and the packages that it has turned out to stand for."""


def sparing(request: Request, claims: Iterable[Claim], family: str) -> Request:
    state = request.state
    if not (state.upgrade or state.autoremove):
        return request
    return with_spared(
        request, (pair for claim in claims for pair in _spared(state, claim, family))
    )


def with_spared(request: Request, spared: Iterable[tuple[str, str]]) -> Request:
    more = tuple(dict.fromkeys(spared))
    names = {name for name, _ in more}  # under a lock, an upgrade is a want for each package
    left = (want for want in request.wants if want.kind != "name" or want.target not in names)
    return replace(request, wants=tuple(w._replace(left_alone=w.left_alone + more) for w in left))


def claim_of(request: Request, outcome: Outcome) -> Claim:
    return request.state, outcome.packages if request.state.packages else ()


def _spared(state: PackageState, claim: Claim, family: str) -> Iterator[tuple[str, str]]:
    other, keys = claim
    wants = Request.of(other, family).wants if other.packages else ()
    if state.autoremove:
        names = [] if other.removes else [*keys, *(w.target for w in wants if w.kind == "name")]
    else:
        named = {want.target for want in wants}
        names = [want.target for want in wants if want.kind == "name" and _pins(want)]
        names += [key for key in keys if key not in named and any(map(_pins, wants))]
    why = f"{'removed' if other.removes else 'pinned'} by the state {quote(other.id)}"
    return ((name, why) for name in names)


def _pins(want: Want) -> bool:
    fixed = want.hold or want.from_repo or want.kind in ("file", "url")
    return bool(want.removes or fixed or constraints.can_exclude_newest(want.constraint))
