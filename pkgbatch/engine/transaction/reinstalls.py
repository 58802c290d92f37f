"""Judges a change from one build of a version to another, which the database does not show."""

from __future__ import annotations

from pkgbatch.engine.host.host import Host
from pkgbatch.engine.values.outcome import Outcome
from pkgbatch.engine.values.request import Request
from pkgbatch.providers import Solution


def with_reinstalls(host: Host, request: Request, outcome: Outcome, solution: Solution) -> Outcome:
    standings = list(outcome.standings or ())
    reinstalled: list[str] = []
    for place, (want, standing) in enumerate(zip(request.wants, standings)):
        if want.reinstall and standing.verdict == "met":
            if host.context.dry_run or host.inspect_want(want).verdict == "met":
                reinstalled += [key for key in standing.packages if key in solution.outcome]
            else:
                standings[place] = standing._replace(verdict="unmet")
    return outcome._replace(standings=standings, reinstalled=tuple(reinstalled))
