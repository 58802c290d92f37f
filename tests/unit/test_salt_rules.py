"""Which of Salt's states a package state may pass, and what `explain` says of the rest."""

import pytest

from pkgbatch.integrations.salt import settings
from pkgbatch.integrations.salt.explanation import Minion, explain


def low(function, name, sls="one", **arguments):
    state, fun = function.split(".")
    return {"state": state, "fun": fun, "name": name, "__id__": name, "__sls__": sls, **arguments}


def pkg(name, **arguments):
    return low("pkg.installed", name, **arguments)


def after_a(function, name, **arguments):
    return low(function, name, require=[{"pkg": "a"}], **arguments)


def explained(*lows, family="apt", **chosen):
    numbered = [{"order": 10_000 + n, **chunk} for n, chunk in enumerate(lows)]
    return explain(numbered, Minion(settings.read({"pkgbatch": chosen}), family))


def batches(*lows, **chosen):
    found = explained(*lows, **chosen)["batches"]
    return [[label.split()[1] for label in batch["states"]] for batch in found]


def passes(between, **chosen):
    return "b" in batches(pkg("a"), between, pkg("b"), **chosen)[0]


@pytest.mark.parametrize(
    "between",
    [
        after_a("file.managed", "/etc/nginx/nginx.conf"),
        after_a("service.running", "nginx"),
        after_a("pip.installed", "requests"),
        after_a("postgres_user.present", "web"),
        after_a("npm.installed", "x", onlyif=[{"fun": "match.grain", "tgt": "os:Debian"}]),
        low("cmd.wait", "nginx -t 2>&1 && /bin/systemctl reload nginx", watch=["a"]),
        low("cmd.run", "systemctl daemon-reload", onchanges=[{"pkg": "a"}]),
        low("test.nop", "t"),
    ],
)
def test_auto_passes_a_harmless_state_that_follows_from_a_package(between):
    assert passes(between)
    assert not passes(between, order="declared")


@pytest.mark.parametrize(
    "between",
    [
        low("file.managed", "/etc/nginx/nginx.conf", "two"),
        low("service.dead", "apache2", "two"),
        after_a("file.managed", "/etc/b/main.conf"),
        after_a("service.dead", "b"),
        after_a("file.managed", "/etc/motd", unless="which b"),
        *(
            after_a(f"{kind}.present", "x")
            for kind in ("pkgrepo", "debconf", "module", "user", "group", "mount", "novel")
        ),
        after_a("cmd.run", "systemctl daemon-reload"),
        low("cmd.run", "apt-get update", onchanges=["a"]),
        low("cmd.run", "echo $(./add-repo)", onchanges=["a"]),
        low("cmd.run", "true; ./add-repo", onchanges=["a"]),
        low("cmd.wait", "echo deb >/etc/apt/sources.list", watch=["a"]),
        after_a("file.managed", "/etc//apt/preferences.d/pin"),
        after_a("file.managed", "/etc/yum.repos.d/x.repo"),
        after_a("file.recurse", "/etc/"),
        after_a("git.latest", "https://example.org/x", target="/etc/dnf"),
        low("pkg.uptodate", "all"),
        pkg("epel-release"),
        pkg("gated", unless="true"),
        pkg("odd", skip_verify=True),
    ],
)
def test_auto_never_passes_what_may_prepare_for_a_package_and_graph_does(between):
    assert not passes(between)
    assert passes(between, order="graph")


@pytest.mark.parametrize("order", settings.ORDERS)
def test_nothing_passes_failhard_a_prereq_or_an_explicit_order(order):
    chosen = {"order": order, "harmless": ["*"]}
    assert not passes(low("test.nop", "t", failhard=True), **chosen)
    assert not passes(low("service.dead", "t", prereq=[{"pkg": "b"}]), **chosen)
    assert batches(pkg("a", failhard=True), pkg("b"), **chosen) == [["a"], ["b"]]
    assert batches(pkg("a", order=1), pkg("b"), **chosen) == [["a"], ["b"]]


@pytest.mark.parametrize(
    "option",
    [
        {"pkgrepo": "x"},
        {"upgrade": True},
        {"update_holds": True},
        {"allow_updates": True, "version": "1.0-1"},
        {"runas": "root"},
        {"onlyif": [{"fun": "match.grain", "tgt": "os:Debian"}]},
    ],
)
def test_common_options_split_nothing(option):
    assert batches(pkg("a"), pkg("b", **option), pkg("c")) == [["a", "b", "c"]]


@pytest.mark.parametrize(
    ("state", "family", "cause"),
    [
        (pkg("b", runas="build"), "apt", "does not know runas"),
        (pkg("b", version=">=1"), "apt", "not a whole version"),
        (pkg("b*"), "apt", "not a plain package name"),
        (pkg("b", fromrepo="x"), "rpm", "turns the other rpm repositories off"),
        (low("pkg.removed", "b"), "rpm", "dependencies that are left unused"),
    ],
)
def test_what_we_cannot_be_sure_of_runs_through_stock_salt(state, family, cause):
    assert cause in explained(pkg("a"), state, family=family)["batches"][1]["stock"]


@pytest.mark.parametrize(
    "entry",
    [
        *("build", "cmd", "cmd.run", "tools.*"),
        *({"id": "build"}, {"cmd": "make all"}, {"kind": "cmd.run"}, {"sls": "tools.*"}),
    ],
)
def test_the_author_vouches_by_state_kind_or_file(entry):
    between = {**low("cmd.run", "make all", "tools.build"), "__id__": "build"}
    assert passes(between, harmless=[entry])
    assert not passes(low("user.present", "builder", "users"), harmless=[entry])


@pytest.mark.parametrize(
    "reference", ["conf", {"file": "conf"}, {"file": "co*"}, {"sls": "lib"}, {"id": "conf"}]
)
def test_an_unfinished_requisite_holds_a_state_back_however_it_is_written(reference):
    lows = [pkg("a"), low("file.managed", "conf", "lib"), pkg("b", require=[reference])]
    assert batches(*lows, harmless=["file"]) == [["a"], ["b"]]


def test_a_requisite_that_is_listed_later_runs_first():
    lows = [pkg("a"), low("test.nop", "t", require=["repo"]), pkg("b"), low("pkgrepo.x", "repo")]
    assert batches(*lows) == [["a"], ["b"]]


def test_under_graph_a_requirement_runs_before_the_wave_that_needs_it():
    lows = [pkg("a"), low("test.nop", "t"), pkg("b", require=["t"])]
    assert batches(*lows, order="graph") == [["a", "b"]]
    lows = [pkg("a"), after_a("test.nop", "t"), pkg("b", require=["t"]), pkg("c")]
    assert batches(*lows, order="graph") == [["a", "c"], ["b"]]


def test_under_graph_states_that_disagree_on_a_package_keep_their_order():
    again = {**pkg("a"), "__id__": "again"}
    assert batches(pkg("a"), again, order="graph") == [["a", "again"]]
    lows = [pkg("a"), {**again, "fun": "removed"}, {**again, "__id__": "back"}]
    assert batches(*lows, order="graph")[-1][-1] == "back"


def test_explain_ranks_the_barriers_and_what_it_says_to_add_lifts_them():
    lows = [
        *(pkg("a"), low("cmd.run", "first"), pkg("b"), low("cmd.run", "second"), pkg("c")),
        *(low("user.present", "web"), low("group.present", "www"), pkg("d")),
        *(low("pkgrepo.managed", "vendor"), pkg("e")),
    ]
    found = explained(*lows)
    assert (found["transactions"], found["without_pkgbatch"]) == (5, 5)
    assert [(barrier["costs"], barrier.get("add")) for barrier in found["barriers"]] == [
        (2, [{"kind": "cmd.run"}]),
        (1, [{"id": "first"}]),
        (1, [{"id": "second"}]),
        (1, [{"id": "web"}, {"id": "www"}]),
        (1, None),
    ]
    for barrier in found["barriers"][:-1]:
        assert explained(*lows, harmless=barrier["add"])["transactions"] == 5 - barrier["costs"]


@pytest.mark.parametrize(
    "value",
    [
        "yes please",
        {"order": "Graph"},
        {"ordre": "declared"},
        {"lock_timeout": "5m"},
        {"harmless": [{"sls": ["a", "b"]}]},
    ],
)
def test_a_bad_setting_is_an_error(value):
    with pytest.raises(ValueError, match="the minion setting pkgbatch"):
        settings.read({"pkgbatch": value})
