"""`Isolation` finds the states of a batch that can run together, in few solver runs.

Plain bisection would blame the innocent: a state can fail alone, yet succeed beside a neighbour's
pin. So an accepted set grows in plan order, and the rejected are then tried against it again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, combinations, islice

from pkgbatch.engine.values import Changeset, Failure, Outcome, Outcomes, Request
from pkgbatch.protocol.advice import GET_THE_NEED, SETTLE_THE_CONFLICT
from pkgbatch.protocol.halving import try_in_halves
from pkgbatch.providers.interface import SolverCrash, Unsolvable
from pkgbatch.text import quote

_MAX_JOINT_TRIALS = 64
_FEW = 16
"""Among so few, halving is quick, and each failure gets the solver's own words."""


class Isolation:
    def __init__(
        self,
        requests: Sequence[Request],
        solve: Callable[[list[Request]], Changeset],
        unsolvable_alone: Callable[[Sequence[Request]], Mapping[Request, str]],
    ) -> None:
        self._requests = requests
        self._solve = solve
        self._unsolvable_alone = unsolvable_alone
        self._accepted: list[int] = []
        self._changeset: Changeset | None = None
        self._rejected: dict[int, Failure] = {}
        self._failed_trials: dict[tuple[int, ...], Failure] = {}

    def run(self) -> tuple[Changeset | None, Outcomes]:
        """Returns the solution for the accepted requests, and the failure of each other one."""
        blamed: dict[Request, Outcome] = {}
        while len(self._requests) > _FEW and not self._accept(range(len(self._requests))):
            if not (causes := self._unsolvable_alone(self._requests)):
                break
            for request, why in causes.items():
                blamed[request] = Outcome(failure=Failure("unsolvable", why, advice=GET_THE_NEED))
            self._requests = [request for request in self._requests if request not in causes]
            self._failed_trials.clear()
        changeset, rejected = (self._changeset, {}) if self._changeset else self._halve()
        return changeset, {**blamed, **rejected}

    def _halve(self) -> tuple[Changeset | None, Outcomes]:
        try_in_halves(range(len(self._requests)), self._accept)
        while group := next(filter(self._accept, self._second_chances()), None):
            for position in group:
                del self._rejected[position]
        # The others may only have been misled by a rejected state's local file.
        guilty = [p for p in self._rejected if self._requests[p].has_files] or self._rejected
        return self._changeset, {self._requests[p]: Outcome(failure=self._cause(p)) for p in guilty}

    def _second_chances(self) -> Iterator[Sequence[int]]:
        """Yields each rejected request, then groups of them, since files may need one another."""
        rejected = sorted(self._rejected)
        yield from combinations(rejected, 1)
        if len(rejected) > 1:
            all_but_one = islice(combinations(rejected, len(rejected) - 1), _MAX_JOINT_TRIALS // 2)
            joint = chain([rejected], all_but_one, combinations(rejected, 2))
            yield from islice(joint, _MAX_JOINT_TRIALS)

    def _accept(self, group: Sequence[int]) -> bool:
        together = sorted([*self._accepted, *group])
        answer = self._try(together)
        if isinstance(answer, Changeset):
            self._accepted = together
            self._changeset = answer
        elif len(group) == 1:
            self._rejected[group[0]] = answer
        return isinstance(answer, Changeset)

    def _cause(self, position: int) -> Failure:
        """Returns its failure, naming the first accepted state that it cannot live with, if any."""
        failure = self._rejected[position]
        if failure.reason == "error" or not isinstance(self._try([position]), Changeset):
            return failure
        solvable, unsolvable = 0, len(self._accepted)
        while unsolvable - solvable > 1:
            middle = (solvable + unsolvable) // 2
            if isinstance(self._try(sorted([*self._accepted[:middle], position])), Changeset):
                solvable = middle
            else:
                unsolvable = middle
        rival = quote(self._requests[self._accepted[solvable]].state.id)
        prefix = "" if rival in failure.message else f"conflicts with the state {rival}: "
        return Failure("conflict", prefix + failure.message, failure.packages, SETTLE_THE_CONFLICT)

    def _try(self, positions: list[int]) -> Changeset | Failure:
        trial = tuple(positions)
        if trial not in self._failed_trials:
            try:
                return self._solve([self._requests[position] for position in trial])
            except (Unsolvable, SolverCrash) as error:
                self._failed_trials[trial] = Failure.of_error(error)
        return self._failed_trials[trial]
