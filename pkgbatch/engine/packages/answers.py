"""The debconf answers that no transaction has given: changed ones, and ones a script replaced."""

from __future__ import annotations

from collections.abc import Collection

from pkgbatch.engine.host.host import Host
from pkgbatch.engine.records.failure import Failure
from pkgbatch.engine.records.outcome import Outcome, Outcomes
from pkgbatch.engine.records.request import Request, scripts_of
from pkgbatch.providers import ProviderError


def give_answers(host: Host, outcomes: Outcomes) -> Outcomes:
    """For the requests that are met. A package that has just moved is not reported again."""
    moved = {key for o in outcomes.values() for key in (*o.changes, *o.dependencies)}
    found = {}
    for request, outcome in outcomes.items():
        if request.state.debconf and outcome.met and not outcome.failure:
            try:
                found[request] = _answer(host, request, outcome, moved)
            except ProviderError as error:
                found[request] = Outcome(failure=Failure.of_error(error))
    return found


def _answer(host: Host, request: Request, outcome: Outcome, moved: Collection[str]) -> Outcome:
    scripts, packages = scripts_of([request]), dict[str, None]()
    unanswered = host.unanswered(scripts.answers)
    for question, owners in unanswered.items():
        # A question that nobody owns is usually named after its package.
        likely = (owners, question.split("/")[:1], outcome.packages)
        present = ([key for key in keys if host.database.entry(key).present] for keys in likely)
        packages.update(dict.fromkeys(next(filter(None, present), ())))
    if unanswered:
        host.answer(scripts, list(packages))
    return Outcome(reconfigured=tuple(key for key in packages if key not in moved))
