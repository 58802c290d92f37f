"""An upgrade moves what the native command moves. On apt, that may be unattended-upgrades."""

from collections import Counter

from tests.support.native_command import native_command
from tests.support.oracle import check_as_nobody
from tests.support.upgrade_oracle import UpgradeOracle

SCOPES = ("all", "security")
FLOOR = 2
"""Each seed goes on until this many upgrades of each scope have really moved packages."""


def upgrades(twin):
    for before, cases in twin.hosts(12, having=10):
        for scope in SCOPES * 4:
            yield before, cases.upgrade(scope, outages=0.25)


def test_an_upgrade_moves_what_the_native_command_moves(twin, tally):
    moved = Counter()
    for before, case in upgrades(twin):
        scope = case.options["upgrade"]
        if moved[scope] == FLOOR:
            continue
        with tally.case():
            twin.reset(case)
            holds = twin.holds()
            dry_run = twin.dry_run_as_nobody(case) if case.outage.kind == "unreadable" else None
            report = twin.apply(case)
            ours = twin.snapshot()
            assert twin.holds() == holds, case
            has_moved = ours.installed != before.installed
            moved[scope] += has_moved
            if dry_run:
                check_as_nobody(dry_run, report)
            verdict = UpgradeOracle(native_command(twin, before, case), report, ours).verdict()
            tally[f"{scope}, {'moved' if has_moved else 'still'} ({verdict})"] += 1
        if moved == dict.fromkeys(SCOPES, FLOOR):
            break
    tally.require_no_differences()
    assert moved == dict.fromkeys(SCOPES, FLOOR)
