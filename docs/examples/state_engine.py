"""A small state engine with a kind of state of its own, files. pkgbatch batches its packages.

Run it as root: state_engine.py STATES.json [PROVIDER]
"""

import json
import sys
from pathlib import Path

from pkgbatch import Batch, Check, Plan, RunStep, Session


def ensure_file(path, text):
    """Returns the status."""
    file = Path(path)
    try:
        if file.exists() and file.read_text() == text:
            return "unchanged"
        file.write_text(text)
    except OSError:
        return "failed"
    return "changed"


def converge(states, provider=None):
    """Yields the id and the status of each state."""
    files = {state["id"]: state.pop("file") for state in states if "file" in state}
    # To the scheduler, a file is a step: something that runs alone, in its place.
    plan = Plan(states=[{**s, "use": "file"} if s["id"] in files else s for s in states])
    with Session(provider) as session:
        scheduler = session.schedule(plan)
        for work in scheduler:
            if isinstance(work, RunStep):
                done = {work.state.id: ensure_file(**files[work.state.id])}
                if done[work.state.id] == "changed":
                    session.host_changed(stale=False)
            elif isinstance(work, (Check, Batch)):
                run = session.check if isinstance(work, Check) else session.install
                done = {name: result.status for name, result in run(work.states).items()}
            else:  # its requisites do not let it run
                yield work.state.id, work.status
                continue
            for name, status in done.items():
                scheduler.finish(name, ok=status != "failed", changed=status == "changed")
                yield name, status


if __name__ == "__main__":
    statuses = dict(converge(json.loads(Path(sys.argv[1]).read_text()), *sys.argv[2:]))
    print(json.dumps(statuses, indent=2))
    sys.exit("failed" in statuses.values())
