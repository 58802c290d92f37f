"""Large downloads on apt, over several connections."""

from contextlib import closing

import pytest

from tests.support import large_packages
from tests.support.large_packages import NAMES, STATES, use_mirror


@pytest.fixture
def debian():
    with closing(large_packages.new_host()) as host:
        yield host


@pytest.mark.parametrize(
    ("setting", "connections"),
    [("", 3), ('Acquire::http::Dl-Limit "900000";', 1), ('Acquire::Queue-Mode "access";', 1)],
)
def test_each_archive_comes_once_over_as_many_connections_as_apt_allows(
    debian, setting, connections
):
    use_mirror(debian)
    debian.write("/etc/apt/apt.conf.d/network", setting)
    outcome = debian.apply(STATES)
    assert outcome.report["ok"]
    assert debian.requests("connected") == connections
    assert debian.requests("GET .*[.]deb") == len(outcome.difference)


def test_what_one_connection_fails_to_get_is_fetched_as_usual(debian):
    use_mirror(debian, "--drop 2 --only vim-runtime")
    assert debian.apply(STATES).difference.keys() >= set(NAMES)


def test_a_spoilt_archive_fails_its_own_state_and_stays_out_of_the_cache(debian):
    use_mirror(debian)
    debian.sh("printf spoilt | dd of=$(echo /srv/mirror/vim-runtime*) bs=1 seek=9999 conv=notrunc")
    outcome = debian.apply(STATES)
    assert [name for name, status in outcome.statuses.items() if status == "failed"] == NAMES[2:]
    assert "vim-runtime" not in debian.sh("ls /var/cache/apt/archives")
