"""A program as a user wrote it against 0ce4363. It prints what it saw."""

import json
import threading
from pathlib import Path

from plugin import Shelf

import pkgbatch
from pkgbatch import events

HERE = Path(__file__).parent


def run_a_plan(plan, dry_run):
    seen = []
    report = pkgbatch.apply(
        plan,
        provider=Shelf(installed=["curl"], unsolvable=["no-such-name"]),
        dry_run=dry_run,
        refresh="auto",
        lock_timeout=1,
        bootstrap=False,
        prefetch=True,
        steps={"greet": lambda args, dry_run: {"greeted": args["name"]}},
        on_event=seen.append,
        stop=threading.Event(),
    )
    assert isinstance(report.state("tools"), pkgbatch.PackageResult)
    assert isinstance(report.state("greet"), pkgbatch.StepResult)
    assert report.state("tools").changes["jq"] == pkgbatch.Change(old="", new="1")
    return {
        "ok": report.ok,
        "states": [[r.id, r.kind, r.status, r.transaction, list(r.changes)] for r in report.states],
        "transactions": [transaction.states for transaction in report.transactions],
        "events": [type(e).__name__ for e in seen if not isinstance(e, events.Notice)],
        "watched": [e.watched_changes for e in seen if isinstance(e, events.StepStarted)],
    }


def drive_a_scheduler(plan):
    scheduler, log = pkgbatch.Scheduler(plan, host_recommends=True, likely_satisfied=["gated"]), []
    for work in scheduler:
        if isinstance(work, pkgbatch.Withheld):
            log.append([work.state.id, work.status, work.reason])
        elif isinstance(work, pkgbatch.RunStep):
            log.append([work.state.id, scheduler.watched_changes(work.state.id)])
            scheduler.finish(work.state.id, ok=True, changed=True)
        elif isinstance(work, pkgbatch.Batch):
            log.append([state.id for state in work.states])
            for state in work.states:
                scheduler.finish(state.id, ok=True, changed=True)
    return log


def refusal():
    try:
        pkgbatch.Plan(states=[pkgbatch.Step(id="s", run="true", require=["nothing"])])
    except pkgbatch.PkgbatchError as error:
        return [[problem.origin, problem.message] for problem in error.problems]


plan = pkgbatch.load(HERE / "plan.yaml")
built = pkgbatch.PackageState(id="packages", packages=[pkgbatch.Package(name="tree")])
assert built in plan.states
origin = plan.origin("tools", "packages", 1)
seen = {
    "plan": plan.model_dump(exclude_defaults=True, by_alias=True, warnings="error"),
    "origin": [Path(origin.file).name, origin.line],
    "dry run": run_a_plan(plan, dry_run=True),
    "run": run_a_plan(plan, dry_run=False),
    "schedule": drive_a_scheduler(plan),
    "refusal": refusal(),
}
print(
    "\n".join(f"{subject}: {json.dumps(value, sort_keys=True)}" for subject, value in seen.items())
)
