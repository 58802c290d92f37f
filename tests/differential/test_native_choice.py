"""pkgbatch chooses what the native command chooses. Each seed is a universe and 20 cases in it."""

from tests.support.oracle import Oracle, Unexplained


def test_the_native_command_agrees(twin, tally):
    differences = []
    for before, case in twin.cases(hosts=2, each=10):
        twin.reset(case)
        report = twin.apply(case.states())
        try:
            tally[Oracle(twin, before, case).judge(report, twin.snapshot())] += 1
        except Unexplained as difference:
            tally["unexplained"] += 1
            differences.append(str(difference))
    assert not differences, "\n\n".join(differences)
