"""A fixture with a real package's name would meet that package on some host."""

import pytest

from containers.packages import Fixture
from tests.support import cast, catalogue, universe
from tools.benchmark import hosts as benchmark


def test_no_shared_fixture_has_a_name_of_the_distribution(host):
    names = [
        *(fixture.name for fixture in (*catalogue.FIXTURES, *cast.CAST)),
        *(*universe.NAMES, *universe.AWKWARD),
        *(*benchmark.GENERATED, *benchmark.LARGE, *benchmark.CHAIN, *benchmark.FLOOR),
    ]
    # Every distribution has these two, and no image has the second installed.
    assert host.real_names([*names, "bash", "zsh"]) == ["bash", "zsh"]


@pytest.mark.long
def test_a_tests_own_fixture_with_such_a_name_is_refused(new_host):
    with pytest.raises(ValueError, match=r"a real package: zsh$"):
        new_host(fixtures=[Fixture("zsh", repo="own"), Fixture("zsh-like", repo="own")])
