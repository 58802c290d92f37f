"""Batching is invisible: a random plan ends the same with it and without it."""

import random
from contextlib import closing

from tests.support.catalogue import PLAIN
from tests.support.host import Host, image_for
from tests.support.native_command import native_command
from tests.support.oracle import Oracle
from tests.support.plans import pin, state, step

GOOD = [
    *PLAIN,
    "app",
    "app2",
    "libx",
    "needs-new",
    "sociable1",
    "friend1",
    "lone-virtual",
    "twin-a",
    "epochal",
]
BAD = [
    *(
        "no-such-name",
        "needs-nothing-there",
        "bad-pre",
        "bad-post",
        "needs-bad-pre",
        "needs-bad-post",
    ),
    *("rival-a", "rival-b", "clash-a", "clash-b"),
]
INSTALLED = ["multi=1.0-1", "yy", "configured=1.0-1", "bad-preun", "mail-a", "mail-user"]


def random_states(seed):
    chance = random.Random(seed)
    changes_to_installed = [
        {"packages": [pin("multi", chance.choice(["1.2", ">=2", "1.0", "7"]))]},
        {"packages": ["configured"], "ensure": "latest"},
        {"packages": ["yy"], "ensure": "removed"},
        {"packages": ["bad-preun"], "ensure": "removed"},
        {"packages": ["mail-a"], "ensure": "removed"},
    ]
    bodies = [
        *(
            {"packages": chance.sample(GOOD, chance.randint(1, 2))}
            for _ in range(chance.randint(2, 4))
        ),
        *({"packages": [name]} for name in chance.sample(BAD, chance.randint(1, 3))),
        *chance.sample(changes_to_installed, chance.randint(0, 2)),
    ]
    chance.shuffle(bodies)
    states = []
    for number, body in enumerate(bodies):
        kind = chance.choice(["require", "require", "require_any", "onfail"])
        requisites = (
            {kind: [chance.choice(states)["id"]]} if states and chance.random() < 0.3 else {}
        )
        states.append({**state(f"s{number}"), **body, **requisites})
        if chance.random() < 0.2:
            states.append(
                step(f"step{number}", chance.choice(["true", "false"]), require=[f"s{number}"])
            )
    return states


def run(target, states):
    with closing(Host(image_for(target, *INSTALLED), target.provider)) as host:
        outcome = host.apply(states)  # checks the credited changes against the database
        statuses = outcome.statuses.items()
        succeeded = {name for name, status in statuses if status not in ("failed", "blocked")}
        return succeeded, host.installed(), outcome


def test_batched_and_unbatched_runs_agree(target, seed):
    """With failing scripts and steps, and clear of the exceptions that docs/faults.md lists."""
    states = random_states(seed)
    alone = [{**s, "batch": False} if "packages" in s else s for s in states]
    *batched, first = run(target, states)
    *unbatched, second = run(target, alone)
    assert batched == unbatched, (states, first, second)


def test_they_differ_only_as_one_native_command_differs_from_several(twin, tally):
    for before, case in twin.requests(hosts=1, each=5, most=4):
        runs = []
        for batch in (True, False):
            twin.reset(case)
            runs.append((twin.apply(case, case.states(batch=batch)), twin.snapshot()))
        batched, unbatched = (
            ([state["status"] == "failed" for state in report["states"]], after.installed)
            for report, after in runs
        )
        if batched != unbatched:
            command = native_command(twin, before, case)
            Oracle(command, *runs[0]).verdict()
            Oracle(command, *runs[1], one_at_a_time=True).verdict()
        tally["same" if batched == unbatched else "as the native command"] += 1
