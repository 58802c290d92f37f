"""pkgbatch chooses what the native command chooses. Each seed is a universe and 20 cases in it."""

from tests.support.native_command import native_command
from tests.support.oracle import Oracle, check_as_nobody


def test_the_native_command_agrees(twin, tally):
    for before, case in twin.requests(hosts=2, each=10, outages=0.15):
        with tally.case():
            twin.reset(case)
            dry_run = twin.dry_run_as_nobody(case) if case.outage.kind == "unreadable" else None
            report = twin.apply(case)
            oracle = Oracle(native_command(twin, before, case), report, twin.snapshot())
            if dry_run:
                check_as_nobody(dry_run, report)
            tally[oracle.verdict()] += 1
    tally.require_no_differences()
