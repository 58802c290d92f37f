"""What is known of a request. Each phase returns its part, and a `Ledger` adds them up."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from pkgbatch.engine.values.failure import Failure, joined
from pkgbatch.engine.values.request import Request
from pkgbatch.providers import Standing
from pkgbatch.report import Change, PackageResult, Status
from pkgbatch.text import listing, scrub


class Outcome(NamedTuple):
    standings: Sequence[Standing] | None = None
    """One for each want."""
    failure: Failure | None = None
    transaction: int | None = None
    changes: Mapping[str, Change] = {}
    dependencies: Mapping[str, Change] = {}
    holds: Mapping[str, bool] = {}
    notes: tuple[str, ...] = ()
    reconfigured: tuple[str, ...] = ()
    culprits: tuple[str, ...] = ()
    """The packages whose fault made it fail."""
    downgraded: tuple[str, ...] = ()
    drifted: bool = False
    """Whether it is changed though no package moves, as by a mark in `check` or in an undo."""
    reinstalled: tuple[str, ...] = ()

    def then(self, later: Outcome) -> Outcome:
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
    def met(self) -> bool:
        return self.standings is not None and all(s.verdict == "met" for s in self.standings)

    @property
    def pending(self) -> bool:
        return not self.failure and not self.met

    @property
    def packages(self) -> list[str]:
        return list(dict.fromkeys(key for s in self.standings or () for key in s.packages))

    def named_by(self, request: Request) -> list[str]:
        """`packages`, without the dependencies that a lock moved."""
        own = len(request.wants) - len(request.unnamed)
        return self._replace(standings=(self.standings or ())[:own]).packages

    def having(self, *verdicts: str) -> list[Standing]:
        return [standing for standing in self.standings or () if standing.verdict in verdicts]

    def failure_of(self, *verdicts: str) -> Failure | None:
        return joined(list(map(Failure.of_standing, self.having(*verdicts))))


Outcomes = Mapping[Request, Outcome]


class Ledger:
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


def result_of(
    request: Request, outcome: Outcome, *, dry_run: bool, idle: str = ""
) -> PackageResult:
    """`idle` replaces the usual comment of a state that changed nothing."""
    changed = bool(outcome.changes or outcome.dependencies or outcome.holds or outcome.reconfigured)
    changed = changed or bool(outcome.reinstalled)
    status: Status = "changed" if changed or outcome.drifted else "unchanged"
    status = "failed" if outcome.failure else status
    summary = idle if idle and not changed else _summary(request, outcome, dry_run=dry_run)
    reason = outcome.failure.reason if outcome.failure else None
    summary = outcome.failure.message if outcome.failure else summary
    notes = filter(None, [*(s.note for s in outcome.standings or ()), *outcome.notes])
    return PackageResult(
        id=request.state.id,
        status=status,
        comment=scrub("; ".join(dict.fromkeys([summary, *notes]))),
        reason=reason,
        transaction=outcome.transaction,
        changes=dict(outcome.changes),
        dependencies=dict(outcome.dependencies),
        holds=dict(outcome.holds),
        downgraded=list(outcome.downgraded),
        reconfigured=list(outcome.reconfigured),
    )


def _summary(request: Request, outcome: Outcome, *, dry_run: bool) -> str:
    changes, holds = outcome.changes.items(), outcome.holds.items()
    replaced = dict.fromkeys(key for key, change in changes if replaces(change))
    groups = {
        ("installed", "install"): [key for key, change in changes if not change.old],
        ("upgraded", "upgrade"): [k for k in replaced if k not in outcome.downgraded],
        ("downgraded", "downgrade"): [k for k in replaced if k in outcome.downgraded],
        ("changed", "change"): [k for k, c in changes if c.old and c.new and k not in replaced],
        ("reinstalled", "reinstall"): list(outcome.reinstalled),
        ("removed", "remove"): [key for key, change in changes if not change.new],
        ("held", "hold"): [key for key, held in holds if held],
        ("released", "release"): [key for key, held in holds if not held],
        ("reconfigured", "reconfigure"): list(outcome.reconfigured),
    }
    parts = [
        f"{f'would {verb}' if dry_run else done} {listing(keys)}"
        for (done, verb), keys in groups.items()
        if keys
    ]
    if parts:
        return "; ".join(parts)
    if request.state.upgrade or request.state.autoremove:
        return "nothing to remove" if request.state.autoremove else "nothing to upgrade"
    if not request.wants:
        return "nothing to do on this host"
    if request.unnamed and outcome.dependencies:
        return f"{'would move' if dry_run else 'moved'} dependencies to their locked versions"
    ensure = "up to date" if request.state.ensure == "latest" else request.state.ensure
    if outcome.transaction:
        return f"{ensure} by an earlier state in the same transaction"
    return f"already {ensure}: {listing(outcome.named_by(request))}"


def replaces(change: Change) -> bool:
    """One version by another, and not one beside another."""
    return bool(change.old and change.new) and "," not in change.old + change.new


def _chained(earlier: Mapping[str, Change], later: Mapping[str, Change]) -> Mapping[str, Change]:
    """A retry may move a package a second time."""
    again = {k: Change(old=c.old, new=later[k].new) for k, c in earlier.items() if k in later}
    return {key: c for key, c in {**earlier, **later, **again}.items() if c.old != c.new}
