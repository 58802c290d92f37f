"""Which of Salt's states a package state may pass."""

import pytest

from pkgbatch.integrations.salt import settings
from pkgbatch.integrations.salt.explanation import explain


def low(function, name, sls="one", **arguments):
    state, fun = function.split(".")
    return {"state": state, "fun": fun, "name": name, "__id__": name, "__sls__": sls, **arguments}


def pkg(name, sls="one", **arguments):
    return low("pkg.installed", name, sls, **arguments)


def batches(*lows, order="auto"):
    numbered = [{"order": 10_000 + n, **chunk} for n, chunk in enumerate(lows)]
    explained = explain(numbered, order, failhard=False)["batches"]
    return [[label.split()[1] for label in batch["states"]] for batch in explained]


def passes(between, sls="two", order="auto"):
    return "b" in batches(pkg("a"), between, pkg("b", sls), order=order)[0]


@pytest.mark.parametrize(
    "between",
    [
        low("file.managed", "/etc/nginx/nginx.conf"),
        low("service.running", "nginx"),
        low("cmd.wait", "nginx -t 2>&1 && /bin/systemctl reload nginx", watch=["a"]),
        low("cmd.run", "systemctl daemon-reload", onchanges=[{"pkg": "a"}]),
        pkg("gated", unless="true"),
    ],
)
def test_auto_passes_what_is_harmless_in_another_file(between):
    assert passes(between)
    assert not passes(between, order="declared")


@pytest.mark.parametrize(
    "between",
    [
        *(
            low(f"{kind}.present", "x")
            for kind in ("pkgrepo", "debconf", "module", "user", "group", "mount", "novel")
        ),
        low("cmd.run", "systemctl daemon-reload"),
        low("cmd.run", "apt-get update", onchanges=["a"]),
        low("cmd.run", "echo $(./add-repo)", onchanges=["a"]),
        low("cmd.run", "true; ./add-repo", onchanges=["a"]),
        low("cmd.wait", "echo deb >/etc/apt/sources.list", watch=["a"]),
        low("file.managed", "/etc//apt/preferences.d/pin"),
        low("file.managed", "/etc/yum.repos.d/x.repo"),
        low("file.recurse", "/etc/"),
        low("git.latest", "https://example.org/x", target="/etc/dnf"),
        low("service.running", "nginx", order=1),
        low("pkg.uptodate", "all"),
        pkg("epel-release"),
        pkg("pinned", version="1", unless="true"),
        pkg("odd", skip_verify=True),
    ],
)
def test_auto_never_passes_what_can_affect_the_manager_and_graph_does(between):
    assert not passes(between)
    assert passes(between, order="graph")


@pytest.mark.parametrize("order", settings.ORDERS)
def test_nothing_passes_failhard_or_a_prereq(order):
    assert not passes(low("test.nop", "t", failhard=True), order=order)
    assert not passes(low("service.dead", "t", prereq=[{"pkg": "b"}]), order=order)
    assert batches(pkg("a", failhard=True), pkg("b"), order=order) == [["a"], ["b"]]


def test_in_its_own_file_a_package_passes_only_what_follows_from_a_package():
    assert not passes(low("file.managed", "/etc/preseed"), sls="one")
    assert passes(low("file.managed", "/etc/app.conf", require=[{"pkg": "a"}]), sls="one")


@pytest.mark.parametrize(
    "reference", ["conf", {"file": "conf"}, {"file": "co*"}, {"sls": "lib"}, {"id": "conf"}]
)
def test_an_unfinished_requisite_holds_a_state_back_however_it_is_written(reference):
    lows = [
        pkg("a"),
        low("file.managed", "conf", "lib"),
        pkg("b", "two", require=[reference]),
        pkg("c", "three"),
    ]
    assert batches(*lows) == [["a", "c"], ["b"]]


def test_a_requisite_that_is_listed_later_runs_first():
    repository = low("pkgrepo.managed", "repo", "three")
    assert batches(
        pkg("a"), low("test.nop", "t", require=["repo"]), pkg("b", "two"), repository
    ) == [["a"], ["b"]]


def test_states_that_disagree_on_a_package_keep_their_order():
    again = {**pkg("a", "two"), "__id__": "again"}
    assert batches(pkg("a"), again) == [["a", "again"]]
    assert batches(pkg("a"), {**again, "fun": "removed"}) == [["a"], ["again"]]


@pytest.mark.parametrize("value", ["yes please", {"order": "Graph"}, {"ordre": "declared"}])
def test_a_bad_setting_is_an_error(value):
    with pytest.raises(ValueError, match="the minion setting pkgbatch"):
        settings.read({"pkgbatch": value}, {})
