"""An outcome is what is known of a request. Each phase returns a part, and a `Ledger` sums them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pkgbatch.engine.values.failure import Failure, joined
from pkgbatch.engine.values.request import Item, Request
from pkgbatch.providers import Standing
from pkgbatch.report import Change


class Outcome(NamedTuple):
    standings: Mapping[Item, Standing] | None = None
    """Maps each item to its standing. It is None until the request has been judged."""
    failure: Failure | None = None
    transaction: int | None = None
    changes: Mapping[str, Change] = {}
    dependencies: Mapping[str, Change] = {}
    holds: Mapping[str, bool] = {}
    notes: tuple[str, ...] = ()
    reconfigured: tuple[str, ...] = ()
    culprits: tuple[str, ...] = ()
    """A fault of these packages made the request fail."""
    downgraded: tuple[str, ...] = ()
    drifted: bool = False
    """If this is true, it counts as changed though no package moves, as for a mark in `check`."""
    reinstalled: tuple[str, ...] = ()

    def then(self, later: Outcome) -> Outcome:
        """Returns the sum of this outcome and a later one. The first failure counts."""
        return Outcome(
            self.standings if later.standings is None else later.standings,
            self.failure or later.failure,
            later.transaction or self.transaction,
            _chained(self.changes, later.changes),
            _chained(self.dependencies, later.dependencies),
            {**self.holds, **later.holds},
            self.notes + later.notes,
            self.reconfigured + later.reconfigured,
            self.culprits + later.culprits,
            self.downgraded + later.downgraded,
            self.drifted or later.drifted,
            self.reinstalled + later.reinstalled,
        )

    @property
    def judged(self) -> Mapping[Item, Standing]:
        """Returns the standings, of which there are none before the request is judged."""
        return self.standings or {}

    @property
    def met(self) -> bool:
        return self.standings is not None and all(s.verdict == "met" for s in self.judged.values())

    @property
    def pending(self) -> bool:
        return not self.failure and not self.met

    @property
    def packages(self) -> list[str]:
        return list(dict.fromkeys(key for s in self.judged.values() for key in s.packages))

    @property
    def named(self) -> list[str]:
        """Returns the packages, without the dependencies that a lock moved."""
        own = (standing for item, standing in self.judged.items() if not item.is_dependency)
        return list(dict.fromkeys(key for standing in own for key in standing.packages))

    def having(self, *verdicts: str) -> list[Standing]:
        return [standing for standing in self.judged.values() if standing.verdict in verdicts]

    def failure_of(self, *verdicts: str) -> Failure | None:
        return joined(list(map(Failure.of_standing, self.having(*verdicts))))


Outcomes = Mapping[Request, Outcome]


class Ledger:
    """A ledger sums up the outcomes that the phases return."""

    def __init__(self, outcomes: Outcomes) -> None:
        self.outcomes: Outcomes = {}
        self.record(outcomes)

    def record(self, found: Outcomes) -> None:
        known = self.outcomes
        later = {r: known[r].then(new) if r in known else new for r, new in found.items()}
        self.outcomes = {**known, **later}

    @property
    def pending(self) -> list[Request]:
        return [request for request, outcome in self.outcomes.items() if outcome.pending]


def failed(requests: Iterable[Request], failure: Failure) -> Outcomes:
    return dict.fromkeys(requests, Outcome(failure=failure))


def replaces(change: Change) -> bool:
    """Tells whether one version replaces another, rather than joins it."""
    return bool(change.old and change.new) and "," not in change.old + change.new


def _chained(earlier: Mapping[str, Change], later: Mapping[str, Change]) -> Mapping[str, Change]:
    """Joins two sets of changes, since a retry may move a package a second time."""
    again = {k: Change(old=c.old, new=later[k].new) for k, c in earlier.items() if k in later}
    return {key: c for key, c in {**earlier, **later, **again}.items() if c.old != c.new}
