"""Where batching is most likely to show, the results and the host are still stock Salt's."""

import pytest

from tests.support.pair import Pair
from tests.support.sls import declare, handler, installed, run

both_managers = pytest.mark.parametrize(
    "provider", ["apt", pytest.param("dnf", marks=pytest.mark.long)]
)


@pytest.fixture
def provider():
    return "apt"


@pytest.fixture
def pair(new_minion, series, provider):
    return Pair(new_minion(series, provider), new_minion(series, provider))


def test_a_forbidden_state_is_not_carried_out(pair):
    pair.have("bravo")
    pair.configure(global_state_conditions={"pkg.removed": ["G@kernel:Darwin"]})
    states = {"alpha": installed(), "bravo": declare("pkg.removed"), "golf": installed()}
    assert pair.apply(states) == ({"alpha": ["alpha"], "bravo": [], "golf": ["golf"]}, 1)


def test_a_daemon_starts_with_the_configuration_that_comes_before_it(pair):
    configuration = declare("file.managed", name="/etc/service.conf", contents="ours")
    pair.apply({"alpha": installed(), "configuration": configuration, "doorman": installed()})
    assert pair.ours.sh("cat /tmp/started-with") == "ours\n"


@both_managers
def test_a_state_that_cannot_be_solved_early_is_tried_again_in_its_own_place(pair):
    pair.configure(pkgbatch={"harmless": ["mend"]})
    manager = pair.ours.manager
    mend = run(f"{manager.add_repository('extra')}\n{manager.command('refresh')} >/dev/null 2>&1")
    states = {"alpha": installed(), "mend": mend, "extra-one": installed()}
    assert pair.apply(states)[0]["extra-one"] == ["extra-one"]


def test_a_package_that_its_rival_removed_is_put_back(pair):
    pair.have("mail-a")
    states = {name: installed() for name in ("alpha", "mail-b", "mail-a")}
    found, _ = pair.apply({**states, "again": declare("pkg.latest", name="mail-b")})
    assert found["mail-a"] == found["mail-b"] == found["again"] == ["mail-a", "mail-b"]


@both_managers
def test_a_dependency_is_credited_to_the_first_that_needs_it_and_stays_automatic(pair):
    states = {"app": installed(), "libx": installed(), "on": handler(onchanges=["libx"])}
    assert pair.apply(states) == ({"app": ["app", "libx"], "libx": [], "on": []}, 1)
    assert "libx" in pair.ours.final_state()["automatic"]


@both_managers
def test_held_packages(pair):
    pair.have("multi=1.0-1", "libx=1.0-1", "bravo", held=["multi", "libx", "bravo", "golf"])
    states = {
        "alpha": installed(hold=True),
        "multi": installed(version="1.2-1"),
        "libx": declare("pkg.latest", update_holds=True),
        "bravo": installed(hold=False),
        "golf": installed(),
    }
    pair.apply(states)
    assert pair.ours.held() == {"alpha", "multi", "libx", "golf"}


def test_a_purge_of_a_dependency_comes_after_the_install(pair):
    found, _ = pair.apply({"app": installed(), "libx": declare("pkg.purged")})
    assert found == {"app": ["app", "libx"], "libx": ["installed", "removed"]}


def test_a_removal_leaves_the_other_architecture(pair):
    pair.have("biarch", "biarch:i386")
    found, transactions = pair.apply({"alpha": installed(), "biarch": declare("pkg.removed")})
    assert (found["biarch"], transactions) == (["biarch"], 1)


@pytest.mark.parametrize("provider", ["dnf"])
def test_dnf_fetches_missing_metadata_and_fromrepo_turns_the_rest_off(pair):
    pair.sh(pair.ours.manager.command("forget"))
    states = {name: installed(refresh=False) for name in ("alpha", "bravo")}
    states |= {name: installed(fromrepo="backports", refresh=False) for name in ("ported1", "golf")}
    expected = {"alpha": ["alpha"], "bravo": ["bravo"], "ported1": ["ported1"], "golf": None}
    assert pair.apply(states) == (expected, 2)


@both_managers
def test_the_system_environment_reaches_the_manager(pair):
    given = {"modules": {"pkg": {"_": {"LICENCE": "accepted"}}}}
    pair.configure(**{"system-environment": given})
    found, transactions = pair.apply({"alpha": installed(), "licensed": installed()})
    assert (found["licensed"], transactions) == (["licensed"], 1)


def test_each_option_reaches_its_own_state_and_no_other(pair):
    pair.have("yy", "libx=1.0-1", "configured")
    pair.sh(f"mkdir -p /srv/salt; cp {pair.ours.file('loose')} /srv/salt/loose.deb")
    states = {
        "alpha": installed(hold=True),
        "multi": installed(version="1.0-1"),
        "names": installed(names=["bravo", "charlie"]),
        "several": installed(pkgs=["dixie", {"epochal": "1:6.10.3-1"}]),
        "libx": declare("pkg.latest"),
        "no-such-name": installed(),
        "sociable1": installed(),
        "local": installed(sources=[{"loose": "salt://loose.deb"}]),
        "yy": declare("pkg.removed"),
        "configured": declare("pkg.purged"),
        "sociable2": installed(install_recommends=False),
        "ported1": installed(fromrepo="backports"),
        "ported2": installed(),
        "golf": installed(skip_verify=True),
    }
    assert pair.apply(states, "test=True")[1] == 0
    found, transactions = pair.apply(states)
    assert ([name for name, keys in found.items() if not keys], transactions) == (
        ["no-such-name"],
        6,
    )
    assert pair.apply(states)[1] == 0


@pytest.mark.parametrize("series", [3008])
def test_the_listed_cases_in_which_only_stock_salt_fails(pair):
    # As after a kill: a package is unpacked, and dpkg's journal is not empty.
    pair.sh(f"dpkg --unpack {pair.ours.file('bravo', repo='main')}; : > /var/lib/dpkg/updates/0001")
    for states in ({"alpha": installed()}, {"epochal": installed(version="6.10.3-1")}):
        ours, stock = (minion.highstate({"s": states})[0] for minion in (pair.ours, pair.stock))
        assert [r["result"] for r in (*ours.values(), *stock.values())] == [True, False]
        pair.sh("dpkg --configure --pending")


def test_ten_roles_take_two_transactions(pair):
    packages = [
        *(["alpha", "bravo"], ["app"], ["dixie", "golf"], ["sociable1"], ["multi", "epochal"]),
        *(["extra-one", "charlie"], ["foxtrot"], ["app2", "yy"], ["tool"], ["extra-two", "twin-a"]),
    ]
    states = {}
    for number, names in enumerate(packages):
        role = f"role{number}"
        if number == 5:
            line = "deb [signed-by=/fixtures/key.asc] file:///fixtures/apt/extra ./"
            path = "/etc/apt/sources.list.d/extra.list"
            states["repository"] = declare("file.managed", name=path, contents=line)
        states[f"{role}-packages"] = installed(
            pkgs=names, **{"refresh": True} if number == 5 else {}
        )
        states[f"{role}-config"] = declare(
            "file.managed", name=f"/etc/{role}.conf", contents=role, require=[f"{role}-packages"]
        )
        states[f"{role}-reload"] = handler(onchanges=[f"{role}-config"])
    pair.ours.tree({"s": states})
    explained = pair.ours.call("pkgbatch.explain")
    assert (explained["transactions"], explained["without_pkgbatch"]) == (2, 10)
    assert explained["batches"][1]["split"].startswith("file.managed repository")
    assert (pair.ours.history(), pair.apply(states)[1]) == (0, 2)


@pytest.mark.long
def test_a_virtual_name_that_is_provided_fails_in_stock_salts_words(pair):
    pair.have("provider-a")
    assert pair.apply({"crowded-virtual": installed()}) == ({"crowded-virtual": None}, 0)
