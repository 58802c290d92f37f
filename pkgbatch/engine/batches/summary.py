"""This module puts a request's outcome into the words of a result."""

from __future__ import annotations

from pkgbatch.engine.context import Context
from pkgbatch.engine.values import Outcome, Request, replaces
from pkgbatch.report import PackageResult, Status
from pkgbatch.text import listing, scrub


def result_of(
    request: Request, outcome: Outcome, context: Context, idle_comment: str = ""
) -> PackageResult:
    """A result that changed nothing has the `idle_comment`, if there is one."""
    failure = outcome.failure
    moved = outcome.changes or outcome.dependencies or outcome.reinstalled or outcome.modules
    changed = moved or outcome.holds or outcome.reconfigured or outcome.drifted
    status: Status = "failed" if failure else "changed" if changed else "unchanged"
    summary = failure.message if failure else _deeds(outcome, context)
    summary = summary or idle_comment or _why_idle(request, outcome, context)
    notes = filter(None, [*(standing.note for standing in outcome.judged.values()), *outcome.notes])
    return PackageResult(
        id=request.state.id,
        status=status,
        comment=scrub("; ".join(dict.fromkeys([summary, *notes]))),
        reason=failure.reason if failure else None,
        advice=scrub(failure.advice) if failure and failure.advice else None,
        transaction=outcome.transaction,
        changes=dict(outcome.changes),
        dependencies=dict(outcome.dependencies),
        holds=dict(outcome.holds),
        downgraded=list(outcome.downgraded),
        reconfigured=list(outcome.reconfigured),
        modules=dict(outcome.modules),
    )


def _deeds(outcome: Outcome, context: Context) -> str:
    changes = outcome.changes.items()
    holds = outcome.holds.items()
    replaced = dict.fromkeys(key for key, change in changes if replaces(change))
    modules = outcome.modules.items()
    streams = {name: change for name, change in modules if change.new not in ("", "disabled")}
    switched = {name: c for name, c in streams.items() if c.old not in ("", "disabled")}
    groups = {
        ("enabled", "enable"): [f"{n}:{c.new}" for n, c in streams.items() if n not in switched],
        ("switched", "switch"): [f"{n} from {c.old} to {c.new}" for n, c in switched.items()],
        ("disabled", "disable"): [name for name, change in modules if change.new == "disabled"],
        ("reset", "reset"): [name for name, change in modules if not change.new],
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
    parts = (f"{context.tense(*verb)} {listing(keys)}" for verb, keys in groups.items() if keys)
    return "; ".join(parts)


def _why_idle(request: Request, outcome: Outcome, context: Context) -> str:
    if request.idle_comment:
        return request.idle_comment
    if not request.items:
        return "nothing to do on this host"
    if request.has_dependencies and outcome.dependencies:
        moved = listing(key for key, change in outcome.dependencies.items() if change.old)
        return f"{context.tense('moved', 'move')} dependencies to their locked versions: {moved}"
    ensure = "up to date" if request.state.ensure == "latest" else request.state.ensure
    if outcome.transaction:
        return f"{ensure} by an earlier state in the same transaction"
    return f"already {ensure}: {listing(outcome.named)}"
