"""Every finished state goes through `Results`, to the listener and into the report."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple, cast

from pkgbatch.engine.context import Context
from pkgbatch.engine.hooks import Policy
from pkgbatch.engine.plan_progress import PlanProgress
from pkgbatch.engine.uncertainty import Result, Uncertainty
from pkgbatch.errors import Reason
from pkgbatch.events import StateFinished
from pkgbatch.plan.states import ModuleState, PackageState, State
from pkgbatch.report import Loss, PackageResult, Report, StateResult, Status, StepResult
from pkgbatch.text import scrub


class Aftermath(NamedTuple):
    """These fields of the report tell of the host after the run, and not of any one state."""

    run: int | None
    reboot_required: bool
    not_undoable: dict[str, Loss] | None
    undo_downloads: bool
    restart: list[str] | None


class Results:
    def __init__(self, context: Context, progress: PlanProgress) -> None:
        self._context = context
        self._progress = progress
        self.uncertainty = Uncertainty(progress, strict=context.strict)
        self._started = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        self._by_id: dict[str, list[StateResult]] = {}
        self._secrets = 0

    def expect(self, states: Iterable[State]) -> None:
        """The report lists states in the order in which they were first given."""
        for state in states:
            self._by_id.setdefault(state.id, [])

    def add(
        self, states: Sequence[State], results: Iterable[Result], policy: Policy
    ) -> dict[str, Result]:
        """Returns the results as they will be reported, in the order of the states."""
        self.expect(states)
        by_id = {state.id: state for state in states}
        added = {}
        for result in results:
            if self._context.dry_run and not self._context.stopping:
                result = self.uncertainty.qualify(by_id[result.id], result)
            if policy.fixes_versions and result.reason == "not_found":
                comment = f"the lock cannot be met: {result.comment}"
                advice = "lock again, or pass --archives with a whole copy of that version"
                drift = {"reason": "drift", "comment": comment, "advice": advice}
                result = cast(Result, result.model_copy(update=drift))
            result = self._masked(result)
            # A state may be tried again. An earlier try stays in the report if it did something.
            earlier = [r for r in self._by_id[result.id] if r.status == "changed" or r.transaction]
            self._by_id[result.id] = [*earlier, result]
            added[result.id] = result
            self._progress.finished(result.id)
            self._context.emit(StateFinished(result))
        return {state.id: added[state.id] for state in states if state.id in added}

    def _masked(self, result: Result) -> Result:
        """Only a failure's comment quotes other programs. Any other has names that must be true."""
        texts = {"comment": result.comment} if result.status == "failed" else {}
        if isinstance(result, StepResult) and result.output:
            texts["output"] = result.output
        masked = {key: self._context.redact(text) for key, text in texts.items()}
        return result if masked == texts else cast(Result, result.model_copy(update=masked))

    def report(self, provider: str, trouble: str, aftermath: Aftermath) -> Report:
        context = self._context
        errors = context.errors
        if context.stopping:
            errors = [*errors, "the run was interrupted"]
        if context.strict and trouble:
            errors = list(dict.fromkeys([*errors, trouble]))
            trouble = ""
        if self._secrets != len(context.scrubber):  # A debconf template has shown a password since.
            self._secrets = len(context.scrubber)
            for tries in self._by_id.values():
                tries[:] = map(self._masked, tries)
        warnings = map(context.redact, [*context.warnings, trouble])
        states = [result for tries in self._by_id.values() for result in tries]
        return Report(
            changed=any(map(_has_changed, states)),
            reboot_required=aftermath.reboot_required,
            undoable=None if aftermath.not_undoable is None else not aftermath.not_undoable,
            not_undoable=aftermath.not_undoable or {},
            undo_downloads=aftermath.undo_downloads,
            restart=aftermath.restart,
            host=os.uname().nodename,
            started=self._started,
            run=aftermath.run,
            ok=not errors and all(tries[-1].ok for tries in self._by_id.values() if tries),
            provider=provider,
            dry_run=context.dry_run,
            states=states,
            transactions=context.transactions,
            errors=list(map(context.redact, errors)),
            warnings=list(filter(None, dict.fromkeys(warnings))),
        )


def not_run(
    state: State, status: Status, comment: str, reason: Reason | None = None, advice: str = ""
) -> StateResult:
    """Returns the result of a state that has changed nothing, as when a gate has stopped it."""
    kind = PackageResult if isinstance(state, (PackageState, ModuleState)) else StepResult
    return kind(
        id=state.id, status=status, comment=scrub(comment), reason=reason, advice=advice or None
    )


def _has_changed(result: StateResult) -> bool:
    """A failed state may have changed something too."""
    if result.kind == "packages" and (result.holds or result.reconfigured or result.modules):
        return True
    return result.status == "changed" or bool(result.changes or result.dependencies)
