"""The engine asks a provider only for what it declares, and refuses the rest in one way."""

import pytest

import pkgbatch
from pkgbatch.providers import Commit, Fault, Unsolvable
from tests.support.memory import Build, Machine, MemoryProvider
from tests.support.plans import reasons, state, statuses

REPOSITORY = {"apt": {"uris": "https://acme.example", "suites": "./"}, "trusted": True}


@pytest.mark.parametrize(
    ("written", "lacking"),
    [
        ({"id": "it", "upgrade": "all"}, "upgrade"),
        (state("it", "alpha", start_services=False), "start_services"),
        (state("it", {"url": "https://example.org/a.deb", "sha256": "0" * 64}), "URLs"),
        ({"id": "it", "repository": REPOSITORY}, "repository states"),
    ],
)
def test_a_state_that_needs_a_missing_ability_fails_alone(apply, written, lacking):
    report = apply(written, state("bravo"))
    assert reasons(report) == {"it": "unsupported"}
    assert report.state("it").comment == f"the provider memory does not support {lacking}"


def test_cleaning_without_the_ability_fails_the_run(apply):
    (error,) = apply(state("alpha"), clean=True).errors
    assert error.endswith("the provider memory does not support cleaning")


def test_a_plugins_own_methods_are_not_taken_for_the_engines(apply, machine):
    class Plugin(MemoryProvider):
        def set_up(self):
            raise AssertionError("this method is the plugin's own")

        reboot_required = transcript = prepare_scripts = layout = archives = set_up

    report = apply(state("app"), state("bad"), provider=Plugin(machine))
    assert statuses(report) == ["changed", "failed"]


def test_a_provider_that_can_blame_saves_the_halving(apply):
    class Blaming(MemoryProvider):
        abilities = frozenset(["blame"])

        def unsolvable_alone(self, wants):
            return ["it needs nowhere" if want.target == "p7" else "" for want in wants]

    builds = [Build(f"p{n}", requires="nowhere" if n == 7 else "") for n in range(40)]
    provider = Blaming(Machine(builds))
    report = apply(*(state(build.name) for build in builds), provider=provider)
    assert (reasons(report), provider.solves) == ({"p7": "unsolvable"}, 2)
    assert report.state("p7").comment == "it needs nowhere"


def test_an_error_names_packages_only_as_data():
    assert Unsolvable("app needs lib").packages == ()
    assert Unsolvable("no").about(["lib"]).packages == ("lib",)


class Clashing(MemoryProvider):
    """`left` and `right` ship one file, and whichever comes second fails to unpack."""

    def __init__(self, machine):
        super().__init__(machine)
        self.salvaged = []

    def commit(self):
        if not {"left", "right"} <= self._moves.keys():
            return super().commit()
        self._move("right")
        return Commit(True, [Fault("clash", ["left", "right"], "both ship /usr/bin/tool")])

    def salvage(self, new, unwanted):
        self.salvaged += unwanted
        for name in unwanted:
            del self.machine.installed[name]
        return []


def test_the_earlier_state_wins_a_clash_whichever_package_was_unpacked_first(apply, machine):
    report = apply(state("left"), state("right"), provider=(provider := Clashing(machine)))
    assert (reasons(report), provider.salvaged) == ({"right": "conflict"}, ["right"])
    assert "conflicts with the state 'left'" in report.state("right").comment
    assert machine.versions == {"left": "1"}


def test_a_partial_salvage_leaves_a_failed_states_packages_untouched(machine):
    class Sparing(MemoryProvider):
        abilities = frozenset(["partial_salvage"])

        def salvage(self, new, unwanted, untouched):
            self.untouched = untouched
            return []

    with pkgbatch.Session(provider := Sparing(machine)) as session:
        results = session.install_in_order([state("alpha"), state("bad")], admit=len)
    assert (results["alpha"].status, results["bad"].reason) == ("changed", "script")
    assert provider.untouched == ["bad"]
