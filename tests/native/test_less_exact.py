"""A dry run that cannot copy rpm's database says so, and still builds on its earlier batches."""

import pytest

from tests.support.plans import state

STATES = [state("app"), state("gone", "app", ensure="removed", require=["app"])]
SABOTAGE = {
    "refused": "echo 'Permission denied' >&2; exit 1",
    "silent": 'case "$*" in *importdb*) cat >/dev/null;; *) exec rpmdb.real "$@";; esac',
}


@pytest.mark.only("dnf", "dnf5", "yum")
def test_a_copy_that_is_missing_or_empty_is_noticed(host):
    exact = host.apply(STATES, "--dry-run")
    assert exact.report["warnings"] == []
    host.sh("cp -L /usr/bin/rpmdb /usr/bin/rpmdb.real; rm /usr/bin/rpmdb")
    for script in SABOTAGE.values():
        host.write("/usr/bin/rpmdb", f"#!/bin/sh\n{script}\n")
        host.sh("chmod +x /usr/bin/rpmdb")
        outcome = host.apply(STATES, "--dry-run")
        (warning,) = outcome.report["warnings"]
        assert "less exact than usual, because rpmdb" in warning
        assert outcome.changes("gone") == exact.changes("gone") != {}
    assert host.apply(STATES[:1], "--dry-run").report["warnings"] == []
