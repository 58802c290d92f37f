"""An upgrade moves what the native command moves. Each seed is a universe and 6 cases in it."""

import re
from contextlib import closing

import pytest

from containers.repositories import SECURITY
from tests.support.twin import Twin


@pytest.fixture
def twin(target, seed):
    """The first two universes leave apt nothing to upgrade, and the default run has one seed."""
    with closing(Twin(target, seed + 2)) as container:
        yield container


def has_fix(twin, key, installed, candidate):
    listed = twin.sh(f"apt-cache madison {key}")
    fixes = re.findall(rf"^ *{re.escape(key)} \| +(\S+) \|.*{SECURITY}", listed, re.MULTILINE)
    between = "dpkg --compare-versions {0} gt {1} && dpkg --compare-versions {0} le {2}"
    return any(not twin.run(between.format(fix, installed, candidate)).code for fix in fixes)


def native_upgrade(twin, scope, allow_remove):
    if not twin.universe.apt:
        return twin.manager.command("upgrade", "--security" if scope == "security" else "")
    verb = "dist-upgrade" if allow_remove else "upgrade --with-new-pkgs"
    if scope == "all":
        return twin.manager.command(verb)
    # apt-get has no such mode, so its users install the upgrades for which there is a fix.
    moves = re.findall(r"Inst (\S+) \[(\S+)\] \((\S+)", twin.run(f"apt-get -s {verb}").out)
    return twin.manager.command("install", *(move[0] for move in moves if has_fix(twin, *move)))


def test_an_upgrade_moves_what_the_native_command_moves(twin, tally):
    for number, (before, case) in enumerate(twin.cases(hosts=1, each=6, having=12)):
        scope, case = ("all", "security")[number % 2], case._replace(cold=False)
        allow_remove = case.options["allow_remove"] and twin.universe.apt
        twin.reset(case)
        native = twin.run(native_upgrade(twin, scope, allow_remove))
        expected = twin.snapshot().installed
        twin.reset(case)
        report = twin.apply([{"id": "patch", "upgrade": scope, "allow_remove": allow_remove}])
        ours, (result,) = twin.snapshot(), report["states"]

        told = "\n".join(map(str, [scope, case.settings, before, native.out, native.err, result]))
        stayed = before.installed.keys() & ours.installed.keys()
        assert ours.automatic & stayed == before.automatic & stayed, told
        if native.code:
            tally["the native command fails"] += 1
        elif any(expected.get(name) != before.installed.get(name) for name in twin.held(case)):
            tally["Holds"] += 1
        else:
            assert ours.installed == expected, told
            tally["same" if expected != before.installed else "nothing to upgrade"] += 1
