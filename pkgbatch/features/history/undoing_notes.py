"""This module words what an undo could not do, and what it has left."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from pkgbatch.engine.context import Context
from pkgbatch.engine.host.host import Host
from pkgbatch.engine.values import Failure, Outcome
from pkgbatch.features.history.runs import Run
from pkgbatch.features.history.undoing_marks import versions_of
from pkgbatch.providers import ProviderError
from pkgbatch.text import listing


def with_cure(outcome: Outcome, run: Run, named: set[str] | None) -> Outcome:
    """Words a failure for an undo. The solver's own words, and its advice, are for an install."""
    failure = outcome.failure
    if not failure:
        return outcome
    wants = [item.want for item, own in outcome.judged.items() if own.verdict == "unknown"]
    if not wants:
        return outcome._replace(failure=failure._replace(advice=_advice_on(failure)))
    gone = listing(f"{want.target} {want.constraint[0][1]}" for want in wants)
    where = "repository that can be read" if failure.reason == "repository" else "repository"
    message = f"no {where}, cache or saved archive has {gone}"
    advice = "if a lock has saved that version, name its folder with --archives"
    if not named and len(wants) < len(run.packages):
        advice += ", or take back other packages with --only"
    return outcome._replace(failure=failure._replace(message=message, advice=advice))


def _advice_on(failure: Failure) -> str:
    """An undo has no plan to change, so only a cause outside the solver keeps its advice."""
    names = listing(dict.fromkeys(failure.packages))
    if failure.reason in ("conflict", "would_remove") and names:
        return f"first undo the later run that brought or changed {names}, or remove that"
    if failure.reason == "held":
        return "release that hold, and undo again"
    return "" if failure.reason in ("unsolvable", "excluded") else failure.advice


def notes_on(whole: Run, part: Run, outcome: Outcome, host: Host) -> tuple[str, ...]:
    """`part` is as much of the `whole` run as was to be taken back."""
    return (*_repacked(part, outcome, host.context), *_staying(whole, part, host), *_lasting(part))


def _repacked(run: Run, outcome: Outcome, context: Context) -> Iterator[str]:
    if keys := [key for key in run.repacked if key in outcome.changes]:
        verb = context.tense("came", "come")
        yield f"{listing(keys)} {verb} from dpkg-repack, with the files as this host had them"


def _staying(whole: Run, part: Run, host: Host) -> Iterator[str]:
    """Names what `--only` leaves, such as a kernel's other packages, or one that was displaced."""
    if part is whole:
        return
    taken = set(part.subjects)
    with suppress(ProviderError):
        back = {
            k
            for k, m in whole.packages.items()
            if versions_of(host.database.entry(k)) == m.before.versions
        }
        if rest := [subject for subject in whole.subjects if subject not in taken | back]:
            yield f"left as run {whole.id} made them: {listing(rest)}"


def _lasting(run: Run) -> Iterator[str]:
    """Yields a note for each kind of change that an undo cannot take back."""
    states = run.report.states
    ran = [s.id for s in states if s.kind == "step" and s.status in ("changed", "failed")]
    kinds = {
        "what was done by": ran,
        "the purged files of": [key for key, move in run.packages.items() if move.purged],
        "the new build of": [
            k for k, why in run.report.not_undoable.items() if why == "reinstalled"
        ],
        "the new answers of": [k for s in states if s.kind == "packages" for k in s.reconfigured],
    }
    return (f"cannot undo {what} {listing(names)}" for what, names in kinds.items() if names)
