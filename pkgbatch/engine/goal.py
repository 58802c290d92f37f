"""A package state on its way through a run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from pkgbatch.engine.failure import Failure, joined
from pkgbatch.plan.states import PackageState
from pkgbatch.providers.records import Standing, Want
from pkgbatch.report import Change, PackageResult, Status
from pkgbatch.text import listing, scrub


@dataclass(eq=False)
class Goal:
    state: PackageState
    wants: list[Want]
    repository_step: str | None = None
    """A step with `refresh` that the state follows from."""
    standings: list[Standing] = field(default_factory=list)
    failure: Failure | None = None
    transaction: int | None = None
    changes: dict[str, Change] = field(default_factory=dict)
    dependencies: dict[str, Change] = field(default_factory=dict)
    holds: dict[str, bool] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def met(self) -> bool:
        return len(self.standings) == len(self.wants) and all(
            standing.verdict == "met" for standing in self.standings
        )

    @property
    def pending(self) -> bool:
        return not self.failure and not self.met

    @property
    def packages(self) -> list[str]:
        return list(dict.fromkeys(key for standing in self.standings for key in standing.packages))

    @property
    def has_files(self) -> bool:
        return any(want.kind == "file" for want in self.wants)

    def having(self, *verdicts: str) -> list[Standing]:
        return [standing for standing in self.standings if standing.verdict in verdicts]

    def fail_if(self, *verdicts: str) -> None:
        self.failure = self.failure or joined(
            list(map(Failure.of_standing, self.having(*verdicts)))
        )

    def result(self, *, dry_run: bool) -> PackageResult:
        changed = bool(self.changes or self.dependencies or self.holds)
        status: Status = "failed" if self.failure else "changed" if changed else "unchanged"
        reason, summary = self.failure or (None, self._summary(dry_run=dry_run))
        notes = filter(None, [*(standing.note for standing in self.standings), *self.notes])
        return PackageResult(
            id=self.state.id,
            status=status,
            comment=scrub("; ".join(dict.fromkeys([summary, *notes]))),
            reason=reason,
            transaction=self.transaction,
            changes=self.changes,
            dependencies=self.dependencies,
            holds=self.holds,
        )

    def _summary(self, *, dry_run: bool) -> str:
        groups = {
            ("installed", "install"): [k for k, c in self.changes.items() if not c.old],
            ("changed", "change"): [k for k, c in self.changes.items() if c.old and c.new],
            ("removed", "remove"): [k for k, c in self.changes.items() if not c.new],
            ("held", "hold"): [key for key, held in self.holds.items() if held],
            ("released", "release"): [key for key, held in self.holds.items() if not held],
        }
        parts = [
            f"{f'would {verb}' if dry_run else done} {listing(keys)}"
            for (done, verb), keys in groups.items()
            if keys
        ]
        if parts:
            return "; ".join(parts)
        if not self.wants:
            return "nothing to do on this host"
        ensure = "up to date" if self.state.ensure == "latest" else self.state.ensure
        if self.transaction:
            return f"{ensure} by an earlier state in the same transaction"
        return f"already {ensure}: {listing(self.packages)}"


def all_wants(goals: Sequence[Goal]) -> list[Want]:
    return [want for goal in goals for want in goal.wants]


def hand_out(goals: Sequence[Goal], standings: Sequence[Standing]) -> None:
    """Give each goal its share of the answer about `all_wants(goals)`."""
    remaining = iter(standings)
    for goal in goals:
        goal.standings = [next(remaining) for _ in goal.wants]


def fail(goals: Sequence[Goal], failure: Failure) -> None:
    for goal in goals:
        goal.failure = failure
