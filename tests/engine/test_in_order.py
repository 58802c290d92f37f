"""`Session.install_in_order`: one transaction, with the results of one command for each state."""

import pytest

from pkgbatch import Session
from pkgbatch.providers import Commit, Fault
from tests.support.memory import Build, MemoryProvider
from tests.support.plans import pin, state


@pytest.fixture
def install(provider):
    """For each finished state, what it was credited with, or why it failed."""
    with Session(provider) as session:
        yield lambda *states, **more: {
            name: result.reason or sorted({**result.changes, **result.dependencies})
            for name, result in session.install_in_order(states, admit=len, **more).items()
        }


def test_a_package_goes_to_the_first_state_that_needs_it_and_stays_automatic(install, machine):
    results = install(state("app"), state("both", "lib", "alpha"), state("lib"))
    assert results == {"app": ["app", "lib"], "both": ["alpha"], "lib": []}
    assert (len(machine.commits), machine.automatic) == (1, {"lib"})


def test_a_package_that_is_named_first_is_wanted(install, machine):
    assert install(state("lib"), state("app"), state("again", "lib")) == {
        "lib": ["lib"],
        "app": ["app"],
        "again": [],
    }
    assert machine.automatic == set()


@pytest.mark.parametrize("upgrade", [state("lib", ensure="latest"), state("needs-new")])
def test_an_upgrade_goes_to_the_state_that_causes_it(install, machine, upgrade):
    machine.have("lib=1", automatic=True)
    results = install(state("app"), upgrade)
    assert (results["app"], "lib" in results[upgrade["id"]]) == (["app"], True)
    assert (len(machine.commits), machine.automatic) == (1, {"lib"})


@pytest.mark.parametrize(
    ("first", "second", "installed"),
    [
        (state("app"), state("old", pin("lib", "1")), {"app": "1", "lib": "3"}),
        (state("either"), state("right"), {"either": "1", "left": "1"}),
        (state("mail-a"), state("needs-mail-b"), {"mail-a": "1"}),
    ],
)
def test_it_stops_before_a_state_that_would_change_an_earlier_ones_choice(
    install, machine, first, second, installed
):
    machine.metadata.append(Build("needs-mail-b", requires="mail-b"))
    results = install(first, second, state("alpha"))
    assert (machine.versions, "alpha" in results) == (installed, False)


def test_it_stops_where_the_options_change(install):
    assert list(install(state("alpha"), state("bravo", recommends=False), state("charlie"))) == [
        "alpha"
    ]


def test_it_goes_on_past_a_state_that_the_native_command_would_fail_too(install, machine):
    results = install(state("typo"), state("hopeless"), state("alpha"))
    assert results == {"typo": "not_found", "hopeless": "unsolvable", "alpha": ["alpha"]}


def test_it_takes_no_second_choice_to_spare_an_earlier_state(install, machine):
    machine.have("friend")
    install(state("gone", "friend", ensure="removed"))
    assert install(state("sociable"), state("alpha")) == {"sociable": "conflict"}
    assert machine.versions == {}


def test_later_states_are_downloaded_and_not_installed(install, machine, provider):
    install(state("alpha"), later=[state("bravo")])
    assert (machine.versions, provider.prefetched) == ({"alpha": "1"}, [["alpha", "bravo"]])


@pytest.mark.parametrize(("limit", "joined"), [(None, 3), (30, 3), (29, 2), (20, 2), (19, 1)])
def test_the_first_state_waits_for_few_bytes_of_the_others(install, provider, limit, joined):
    names = ["alpha", "app", "bravo"]  # Each archive has ten bytes, and app needs lib.
    results = install(*map(state, names), later=[state("charlie")], download_limit=limit)
    assert (list(results), provider.prefetched) == (names[:joined], [[*names, "charlie"]])


def test_a_negative_download_limit_is_refused(install):
    with pytest.raises(ValueError, match="download_limit"):
        install(state("alpha"), download_limit=-1)


def test_a_substitute_for_a_removed_package_is_not_credited_to_an_earlier_state(machine, provider):
    machine.have("left")
    with Session(provider) as session:
        results = session.install_in_order(
            [state("either"), state("left", ensure="removed")], admit=len
        )
    assert [list(result.dependencies) for result in results.values()] == [[], ["right"]]


def test_the_caller_sees_each_states_packages_and_admits_the_leading_ones(provider, machine):
    proposals = []

    def admit(shares):
        proposals.append({share.id: sorted(share.packages) for share in shares})
        return 2

    with Session(provider) as session:
        results = session.install_in_order(map(state, ("alpha", "app", "bravo")), admit=admit)
    assert proposals[0] == {"alpha": ["alpha"], "app": ["app", "lib"], "bravo": ["bravo"]}
    assert (list(results), machine.commits) == (["alpha", "app"], [["alpha", "app", "lib"]])


def test_without_archives_to_read_each_state_runs_alone(provider, machine):
    with Session(provider) as session:
        assert list(session.install_in_order([state("alpha"), state("bravo")])) == ["alpha"]
        (footprint,) = session.footprints([state("bravo"), state("typo")]).values()
    assert footprint.doubt == "the archive of bravo is not at hand"
    assert machine.commits == [["alpha"]]


class DpkgLikeProvider(MemoryProvider):
    """Its salvage finishes every package that is neither to go nor to stay as it is."""

    abilities = frozenset(["partial_salvage"])

    def salvage(self, new, unwanted, untouched=()):
        self.salvaged = {"taken back": list(unwanted), "untouched": sorted(untouched)}
        for name in self._moves.keys() - {*unwanted, *untouched}:
            self._move(name)
        return []


def test_after_a_failed_script_a_state_that_only_needs_the_package_is_left_for_later(install):
    results = install(state("alpha"), state("bad"), state("needs-bad"))
    assert results == {"alpha": ["alpha"], "bad": "script"}
    assert install(state("needs-bad")) == {"needs-bad": "script"}


def test_a_dependencys_script_fails_the_first_state_that_brings_it(install):
    assert install(state("needs-bad"), state("bad")) == {"needs-bad": "script"}


def test_a_state_that_a_failed_script_kept_waiting_is_left_for_the_next_call(install, machine):
    assert install(state("bad"), state("charlie")) == {"bad": "script"}
    assert install(state("charlie")) == {"charlie": ["charlie"]}
    assert machine.commits == [["bad", "charlie"], ["charlie"]]


def test_the_first_state_is_finished_though_a_later_ones_script_kept_it_waiting(install, machine):
    assert install(state("charlie"), state("bad")) == {"charlie": ["charlie"], "bad": "script"}
    assert machine.commits == [["bad", "charlie"], ["charlie"]]


def test_the_script_of_a_weak_dependency_fails_its_state(install, machine):
    machine.metadata.append(Build("admirer", recommends="bad"))
    machine.repository = machine.metadata
    assert install(state("admirer")) == {"admirer": "script"}
    assert machine.versions == {"admirer": "1"}


def test_a_salvage_spares_the_failed_state_and_takes_back_what_needs_it(machine):
    provider = DpkgLikeProvider(machine)
    with Session(provider) as session:
        results = session.install_in_order(map(state, ("bad", "needs-bad", "charlie")), admit=len)
    assert provider.salvaged == {"taken back": ["needs-bad"], "untouched": ["bad"]}
    assert {name: r.status for name, r in results.items()} == {
        "bad": "failed",
        "charlie": "changed",
    }
    assert (machine.versions, len(machine.commits)) == ({"charlie": "1"}, 1)


def test_a_failed_script_whose_package_stays_installed_fails_no_state(machine):
    class DnfLikeProvider(MemoryProvider):
        def commit(self):
            for name in self._moves:
                self._move(name)
            return Commit(True, [Fault("script", ["bad"], "the %post of bad failed")])

    with Session(DnfLikeProvider(machine)) as session:
        results = session.install_in_order([state("bad"), state("needs-bad")], admit=len)
    assert [result.status for result in results.values()] == ["changed", "changed"]
    assert "the %post of bad failed" in results["bad"].comment
