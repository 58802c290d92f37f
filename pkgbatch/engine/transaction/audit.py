"""An `Auditor` accepts a solver's answer only if it brings no surprises."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass

from pkgbatch.engine.hooks import Policy
from pkgbatch.engine.host.host import Host, OpenTransaction
from pkgbatch.engine.transaction.guards import Guards, without_architecture
from pkgbatch.engine.values import Changeset, Failure, Outcomes, Request, UpgradeRequest
from pkgbatch.protocol.advice import SETTLE_THE_CONFLICT, to_move_held
from pkgbatch.protocol.names import is_excluded, why_left_alone
from pkgbatch.providers import Database, ProviderError, Unsolvable
from pkgbatch.providers.outages import Outages
from pkgbatch.text import listing, quote

_MAX_REASONS = 5
_MAX_NAMES = 40
_ALLOW_THE_REMOVAL = "if that is meant, pass --allow-remove, or give the state allow_remove: true"


@dataclass(frozen=True)
class Auditor:
    host: Host
    outages: Outages
    policy: Policy
    achieved: Guards
    follows: Callable[[Request, Request], bool]
    removed_later: Collection[str]
    """A state that waits for another batch is about to remove these packages."""
    may_steer: bool
    """If this is true, the solver may be told to find another way than its own."""

    def solve(self, transaction: OpenTransaction, outcomes: Outcomes) -> Changeset:
        """Returns a solution for these requests that breaks no rule, or raises `Unsolvable`."""
        if self.host.context.stopping:  # The search for a bad state can take many solves.
            raise ProviderError("interrupted before its transaction began").because(
                "interrupted", "run again"
            )
        requests = list(outcomes)
        keep: set[str] = set()
        removable = _removable(transaction, requests)
        changeset = transaction.solve(requests)
        first = violations = self._violations(transaction, changeset, outcomes, removable)
        # The solver may have another way, if it is told what to leave alone.
        for _ in range(self.policy.corrections if self.may_steer else 0):
            if not violations or violations.keys() & (keep | changeset.askers.keys()):
                break
            keep.update(violations)
            with suppress(Unsolvable):
                changeset = transaction.solve(requests, sorted(keep))
                violations = self._violations(transaction, changeset, outcomes, removable)
        if violations:
            failures = list(dict.fromkeys(first.values()))
            message = listing((failure.message for failure in failures), _MAX_REASONS, "; ")
            error = Unsolvable(message).because(failures[0].reason, failures[0].advice)
            raise error.about([*first, *(key for failure in failures for key in failure.packages)])
        self._require_every_source(changeset)
        return changeset

    def _require_every_source(self, changeset: Changeset) -> None:
        """A removal needs no repository, unless apt looks for a package to take its place."""
        outages = self.outages
        if not outages.required or self.host.family != "apt":
            return
        database = self.host.database
        moves = changeset.solution.outcome
        others = (key for key in moves if key not in changeset.askers)
        if moved := [key for key in others if moves[key].versions != database.entry(key).versions]:
            consequence = f"it would move {listing(moved)}, and a better way may be out of reach"
            error = outages.error(consequence, outages.required)
            raise Unsolvable(str(error)).because(error.reason)

    def report_losses(self, changeset: Changeset, before: Database) -> None:
        """dpkg drops a package when another takes over its last file, and no solver foresees it."""
        for key, entry in before.packages.items():
            now = self.host.database.entry(key)
            if entry.present and not now.present and key not in changeset.solution.outcome:
                message = f"{key} is gone: a package of this transaction took its place"
                if undone := self.achieved.undone_by(key, entry, now):
                    state = quote(undone[0].state.id)
                    self.host.context.errors.append(f"{message}, and so undid the state {state}")
                else:
                    self.host.context.warn(message)

    def _violations(
        self,
        transaction: OpenTransaction,
        changeset: Changeset,
        outcomes: Outcomes,
        removable: Collection[str] | None,
    ) -> dict[str, Failure]:
        solution = changeset.solution
        already_met = Guards(self.host.admits)
        already_met.add(outcomes)
        members = Guards(self.host.admits)
        members.add_members(outcomes if len(outcomes) > 1 else {})
        violations = self.policy.violations(transaction, changeset)
        violations.update(_excluded_but_moved(transaction, changeset))
        undeclared = []
        for key, after in solution.outcome.items():
            before = self.host.database.entry(key)
            askers = changeset.askers.get(key, [])
            removed = before.present and not after.present
            undone = [
                earlier.state.id
                for guards in (self.achieved, already_met)
                for earlier in guards.undone_by(key, before, after)
                if not any(self.follows(asker, earlier) for asker in askers)
            ] or [
                owner.state.id
                for owner in members.undone_by(key, before, after)
                if not _moves_by_itself(transaction, owner, key)
            ]
            moves = removed or before.versions != after.versions
            may_move = key in solution.permitted or any(r.state.hold is not None for r in askers)
            declared = askers or key in self.removed_later or key in solution.permitted
            if removed and key in solution.protected and not self.policy.is_dispensable(key):
                message = f"it would remove {key}, which is essential or protected"
                violations[key] = Failure("would_remove", message)
            elif before.held and moves and not may_move:
                at = f" at {','.join(before.versions)}" if before.present else ""
                message = f"{key} is held{at}, and would have to move"
                violations[key] = Failure("held", message, advice=to_move_held(key))
            elif undone:
                verb = "remove" if removed else "change" if before.present else "install"
                message = f"it would {verb} {key}, and so undo the state {quote(undone[0])}"
                violations[key] = Failure("conflict", message, advice=SETTLE_THE_CONFLICT)
            elif removed and not (declared or removable is None or key in removable):
                undeclared.append(key)
        drifted = {key for key, failure in violations.items() if failure.reason == "drift"}
        undeclared = [key for key in undeclared if key not in drifted]  # That is the real cause.
        message = (
            f"it would remove {listing(undeclared, _MAX_NAMES)}, which no state declares removed"
        )
        failure = Failure("would_remove", message, advice=_ALLOW_THE_REMOVAL)
        return {**violations, **dict.fromkeys(undeclared, failure)}


def _moves_by_itself(transaction: OpenTransaction, request: Request, key: str) -> bool:
    """One package of a pattern may replace another."""
    with suppress(Unsolvable):
        return key in transaction.solve([request]).solution.outcome
    return False


def _excluded_but_moved(transaction: OpenTransaction, changeset: Changeset) -> dict[str, Failure]:
    """What an upgrade must leave alone may move only because the other states need it to."""
    # Under a lock an upgrade has a want for each package, and all have the same exclusions.
    upgrades = [r.wants[0] for r in changeset.targets if isinstance(r, UpgradeRequest) and r.items]
    reasons = {}
    for want in upgrades:
        for key, after in changeset.solution.outcome.items():
            before = transaction.host.database.entry(key)
            names = (key, without_architecture(key))
            if before.present and before.versions != after.versions:
                reasons[key] = why_left_alone(want, *names)
            elif not before.present and is_excluded(want, *names):
                reasons[key] = "excluded"
    # A second upgrade may ask for what the first one excludes.
    reasons = {key: why for key, why in reasons.items() if why and key not in changeset.askers}
    others = [request for request in changeset.targets if not isinstance(request, UpgradeRequest)]
    needed: Collection[str] = ()
    if reasons and others:
        with suppress(Unsolvable):
            needed = transaction.solve(others).solution.outcome
    return {
        key: Failure("excluded", f"the upgrade would move {key}, which it must skip ({why})")
        for key, why in reasons.items()
        if key not in needed
    }


def _removable(transaction: OpenTransaction, requests: list[Request]) -> Collection[str] | None:
    """Returns what the states with `allow_remove` would remove by themselves, or None for all."""
    allowed = [request for request in requests if request.state.allow_remove]
    if len(allowed) == len(requests):
        return None
    with suppress(Unsolvable):
        if allowed:
            outcome = transaction.solve(allowed).solution.outcome
            return {key for key, entry in outcome.items() if not entry.present}
    return ()
