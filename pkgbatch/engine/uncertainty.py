"""Which results of a dry run rest on something that was not really done."""

from __future__ import annotations

from pkgbatch.plan.graph import Graph
from pkgbatch.plan.states import PackageState, State, Step
from pkgbatch.report import StateResult
from pkgbatch.text import quote


class Uncertainty:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._unrun: dict[int, str] = {}
        """For a step that would run, and all that follows from it, that step."""
        self._uninstalled: dict[int, str] = {}
        self._new_repository: str | None = None

    def qualify(self, state: State, result: StateResult) -> StateResult:
        node = self._graph.position[state.id]
        step, packages = (
            self._inherit(node, causes) for causes in (self._unrun, self._uninstalled)
        )
        if result.status == "changed":
            (self._unrun if isinstance(state, Step) else self._uninstalled)[node] = state.id
            if isinstance(state, Step) and state.refresh:
                self._new_repository = state.id

        if isinstance(state, PackageState) and result.status in ("failed", "changed"):
            step = step or self._new_repository
            # A step or a package may add the repository, and a step may build the file.
            if result.reason == "not_found" and (cause := step or packages):
                self._unrun.setdefault(node, cause)
                return _uncertain(result, cause).model_copy(
                    update={"status": "changed", "reason": None}
                )
            if result.status == "failed":
                return result
        # The solver allows for imagined packages, but a gate looks at the host as it is.
        looks = (
            state.onlyif
            or state.unless
            or (isinstance(state, Step) and (state.creates or state.use))
        )
        cause = step or (packages if looks else None)
        if cause is None:
            return result
        self._unrun.setdefault(node, cause)
        return _uncertain(result, cause)

    def _inherit(self, node: int, causes: dict[int, str]) -> str | None:
        cause = next(
            (causes[target] for target in self._graph.before[node] if target in causes), None
        )
        if cause is not None:
            causes[node] = cause
        return cause


def _uncertain(result: StateResult, cause: str) -> StateResult:
    comment = f"{result.comment} (uncertain: {quote(cause)} has not really run)"
    return result.model_copy(update={"comment": comment, "uncertain": True})
