"""This module finds what must go back together with the packages that `undo --only` names."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

from pkgbatch.engine.host.host import OpenTransaction
from pkgbatch.engine.transaction.guards import without_architecture
from pkgbatch.engine.values import Request
from pkgbatch.errors import PlanError, Problem
from pkgbatch.features.history.runs import Run
from pkgbatch.protocol.names import matches
from pkgbatch.providers import Unsolvable
from pkgbatch.text import listing, quote, suggestion


def keys_named(run: Run, names: Iterable[str]) -> set[str]:
    """Takes names and patterns, and raises `PlanError` for one that the run left alone."""
    keys = set()
    for name in names:
        own = [k for k in run.packages if matches(k, name) or without_architecture(k) == name]
        if not own:
            message = f"run {run.id} did not change {quote(name)}{_hint(run, name)}"
            raise PlanError([Problem(None, message)])
        keys.update(own)
    if not keys:
        raise PlanError([Problem(None, "only must name a package")])
    return keys


def _hint(run: Run, name: str) -> str:
    if name.isdigit():
        return "; a run's number comes before --only"
    near = suggestion(without_architecture(name), run.packages)
    return near or f"; it changed {listing(run.subjects) or 'no package'}"


def require_no_undo(last: Run) -> None:
    """Whoever takes back one package after another means the same run each time."""
    if last.undoes:
        choices = f"`undo {last.undoes} --only` goes on, and `undo {last.id} --only` takes it back"
        message = f"the last run, {last.id}, is an undo of run {last.undoes}; {choices}"
        raise PlanError([Problem(None, message)])


def with_companions(
    named: Collection[str], requests: Mapping[str, Request], transaction: OpenTransaction
) -> set[str]:
    """`requests` take each of the run's packages back, and their metadata is loaded."""

    def disturbed(keys: Collection[str], keep: Collection[str] = ()) -> set[str] | None:
        """Returns what else the solver would move, or blames. None says that it blames nothing."""
        try:
            own = [requests[key] for key in sorted(keys)]
            solution = transaction.solve(own, sorted(keep)).solution
        except Unsolvable as error:
            return set(error.packages).difference(keys) or None
        return solution.outcome.keys() - set(keys)

    chosen = set(named)
    while more := (disturbed(chosen) or set()) & requests.keys():
        chosen |= more
    # The solver may have moved more than it had to, as apt does with the binaries of one source.
    needed = set(chosen)
    for key in sorted(chosen.difference(named)):
        if disturbed(needed - {key}, keep={key, *(chosen - needed)}) == set():
            needed.remove(key)
    return needed
