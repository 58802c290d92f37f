"""`Uncertainty` marks the results of a dry run that rest on something not really done."""

from __future__ import annotations

from typing import TypeVar, cast

from pkgbatch.engine.plan_progress import PlanProgress
from pkgbatch.plan.states import State
from pkgbatch.report import StateResult
from pkgbatch.text import quote

Result = TypeVar("Result", bound=StateResult)


class Uncertainty:
    def __init__(self, progress: PlanProgress, *, strict: bool) -> None:
        self._progress = progress
        self._strict = strict
        self._unrun: dict[str, str] = {}
        """Maps a step that would run, and each state that follows from it, to that step."""
        self._uninstalled: dict[str, str] = {}
        """This does the same for a package state that would change something."""
        self.new_repository: str | None = None
        """This names the last thing that would have changed the repositories."""

    def qualify(self, state: State, result: Result) -> Result:
        step = self._inherit(state.id, self._unrun)
        packages = self._inherit(state.id, self._uninstalled)
        is_packages = result.kind == "packages"
        if result.status == "changed" and not state.is_simulated:
            (self._uninstalled if is_packages else self._unrun)[state.id] = quote(state.id)
            if state.changes_repositories:
                self.new_repository = quote(state.id)

        update: dict[str, object] = {}
        if is_packages and result.status in ("failed", "changed"):
            step = step or self.new_repository
        if is_packages and result.status == "failed":
            # A step or a package may add the repository, and a step may build the file.
            # A step may also lift an exclude, or change the module that hides the package.
            hopes = {"not_found": step or packages, "excluded": self._unrun.get(state.id)}
            cause = None if self._strict else hopes.get(result.reason or "")
            update = {"status": "changed", "reason": None, "advice": None}
        else:
            # The solver allows for simulated packages, but a gate looks at the host as it is.
            cause = step or (packages if state.inspects_host else None)
        if cause is None:
            return result
        self._unrun.setdefault(state.id, cause)
        comment = f"{result.comment} (uncertain: {cause} has not really run)"
        update.update(comment=comment, uncertain=True)
        return cast(Result, result.model_copy(update=update))

    def _inherit(self, state_id: str, causes: dict[str, str]) -> str | None:
        cause = next(filter(None, map(causes.get, self._progress.requisites(state_id))), None)
        if cause is not None:
            causes[state_id] = cause
        return cause
