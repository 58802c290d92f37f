"""Which of Salt's states a package state may pass, and what `explain` says of the rest."""

import pytest

from pkgbatch.integrations.salt import minion_settings
from tests.support.lowstates import batches, explained, footprint, low, passes, pkg


def after_a(function, name, **arguments):
    return low(function, name, require=[{"pkg": "a"}], **arguments)


KNOWN = [
    low("file.managed", "/etc/nginx/nginx.conf"),
    low("file.managed", "/etc/motd", template="jinja", contents="{{ salt['pillar.get']('x') }}"),
    low("file.symlink", "/opt/current", target="v2"),
    low("archive.extracted", "/opt/tool", source="https://example.org/tool.tgz"),
    low("archive.extracted", "/usr/local/", source="salt://tool.tgz"),
    low("git.latest", "https://example.org/x", target="/srv/x"),
    low("service.running", "no-such-service"),
    low("user.present", "web"),
    low("pip.installed", "requests"),
    low("npm.installed", "x", onlyif=[{"fun": "match.grain", "tgt": "os:Debian"}]),
    low("test.nop", "t"),
]
UNKNOWN = [
    low("file.managed", "/etc/motd", unless="which b"),
    low("file.managed", "/etc/motd", check_cmd="b --check"),
    low("file.managed", "/etc/motd", template="jinja", contents="{{ salt.pkg.version('b') }}"),
    low("file.managed", "/etc/motd", template="jinja", contents="{{ 'b' | which }}"),
    low("file.managed", "/etc/motd", template="mako", contents="hello"),
    low("file.managed", "/etc/motd", contents="__slot__:salt:cmd.run(b)"),
    low("file.managed", "relative"),
    low("file.patch", "/etc/motd"),
    *(low(f"{kind}.present", "x") for kind in ("module", "mount", "postgres_user", "novel")),
    low("cmd.run", "echo done", onchanges=["a"]),
    low("cmd.wait", "systemctl reboot", watch=["a"]),
    pkg("gated", unless="true"),
    pkg("odd", skip_verify=True),
    pkg("dependent", require=["a"]),
]
OF_THE_MANAGER = [
    *(low(f"{kind}.present", "x") for kind in ("pkgrepo", "debconf", "environ", "host")),
    low("module.run", "pkg.refresh_db"),
    low("cmd.run", "apt-get update"),
    low("cmd.run", "echo deb >/etc/apt/sources.list"),
    low("file.managed", "/etc//apt/preferences.d/pin"),
    low("file.managed", "/etc/yum.repos.d/x.repo"),
    low("file.managed", "/etc/hosts"),
    low("file.recurse", "/etc/"),
    low("git.latest", "https://example.org/x", target="/etc/dnf"),
    low("pkg.uptodate", "all"),
    pkg("release", sources=[{"release": "salt://release.deb"}], require=["a"]),
]


@pytest.mark.parametrize("between", KNOWN)
def test_a_package_passes_a_state_whose_whole_effect_is_known(between):
    assert passes(between)
    assert not passes(between, order="declared")


@pytest.mark.parametrize("between", UNKNOWN)
def test_only_the_authors_word_lets_it_pass_any_other(between):
    assert not passes(between)
    assert passes(between, aggregate=True)
    assert passes(between, order="graph")
    assert not passes(between, aggregate=True, order="declared")


@pytest.mark.parametrize("between", OF_THE_MANAGER)
def test_the_managers_configuration_is_a_barrier_on_the_authors_word_too(between):
    assert not passes(between)
    assert not passes(between, aggregate=True)
    assert between["state"] == "pkg" or not passes(between, order="graph")


def test_under_graph_a_repository_that_one_package_requires_comes_before_every_later_one():
    repository = after_a("pkgrepo.managed", "vendor")
    lows = [pkg("a"), repository, pkg("b"), pkg("c", require=["vendor"])]
    assert batches(*lows, order="graph") == [["a"], ["b", "c"]]
    lows[1] = low("pkgrepo.managed", "vendor")
    assert batches(*lows, order="graph") == [["a", "b", "c"]]


@pytest.mark.parametrize(
    ("template", "is_safe"),
    [
        ("{% from './map.jinja' import x with context %}{{ x }} salt.pkg", True),
        ("{% include 'web/nosy.jinja' %}", False),
        ("{% from tpldir ~ '/map.jinja' import x %}", False),
        ("{% include 'web/site.conf' %}", True),
    ],
)
def test_a_template_is_judged_with_all_that_it_imports(template, is_safe):
    sources = {
        "salt://web/site.conf": template,
        "salt://web/map.jinja": "{% set x = salt['grains.filter_by']({}) %}",
        "salt://web/nosy.jinja": "{% if salt['file.file_exists']('/usr/bin/b') %}{% endif %}",
    }
    state = low("file.managed", "/etc/site.conf", source="salt://web/site.conf", template="jinja")
    assert passes(state, sources=sources) == is_safe


def test_aggregation_is_asked_for_as_in_stock_salt():
    command = low("cmd.run", "make")
    assert passes(command, aggregate=["pkg"])
    assert not passes(command, aggregate=["iptables"])
    own_word = [pkg("a", aggregate=True), command, pkg("b", aggregate=True), pkg("c")]
    assert batches(*own_word) == [["a", "b"], ["c"]]
    assert batches(pkg("a"), command, pkg("b", aggregate=False), aggregate=True) == [["a"], ["b"]]


def test_under_state_aggregate_a_state_joins_once_its_requisites_have_succeeded():
    lows = [pkg("a"), low("cmd.run", "make"), pkg("b", require=["make"]), pkg("c")]
    lows += [pkg("d", require=["make"]), pkg("e", fromrepo="x"), pkg("f")]
    assert batches(*lows, aggregate=True) == [["a", "c", "f"], ["b", "d"], ["e"]]


def test_under_state_aggregate_states_that_disagree_on_a_package_keep_their_order():
    pinned = {**pkg("b", version="1.0-1", require=["a"]), "__id__": "pinned"}
    assert batches(pkg("a"), pinned, pkg("b"), aggregate=True)[0] == ["a"]


@pytest.mark.parametrize("chosen", [{}, {"aggregate": True}, {"order": "graph"}])
def test_nothing_joins_a_package_that_ships_a_source_or_passes_one_that_waits(chosen):
    archives = [footprint("b", "/etc/apt/sources.list.d/b.list")]
    assert batches(pkg("a"), pkg("b"), pkg("c"), archives=archives, **chosen) == [["a", "b"], ["c"]]
    if chosen.get("aggregate"):
        lows = [pkg("a"), pkg("b", require=["a"]), pkg("c")]
        assert batches(*lows, archives=archives, **chosen) == [["a"], ["b"], ["c"]]
        lows = [pkg("a"), pkg("c", require=["a"]), pkg("b")]
        assert batches(*lows, archives=archives, **chosen) == [["a"], ["c", "b"]]
    assert batches(pkg("b"), pkg("c", refresh=True), archives=archives, **chosen) == [["b"], ["c"]]


def test_explain_says_what_it_could_not_read():
    archives = [footprint("a"), footprint("b", doubt="the archive of b is not at hand")]
    found = explained(pkg("a"), pkg("b"), pkg("c"), archives=archives)
    assert found["evidence"].startswith("best case: the archives of 2 states were not read")
    assert (found["transactions"], found["unread"]) == (1, ["pkg.installed b", "pkg.installed c"])
    assert explained(pkg("a"), archives=archives)["evidence"] == "every archive was read"


def test_explain_names_a_harmless_entry_that_matches_nothing():
    found = explained(pkg("a"), harmless=[{"id": "a"}, {"id": "typo"}])
    assert found["harmless_without_a_state"] == [{"id": "typo"}]


def test_explain_never_advises_to_vouch_against_the_evidence():
    lows = [pkg("a"), low("file.managed", "/etc/b-site/main.conf"), pkg("b")]
    (barrier,) = explained(*lows, archives=[footprint("b", "/etc/b-site/main.conf")])["barriers"]
    assert barrier == {
        "costs": 1,
        "states": [
            "file.managed /etc/b-site/main.conf writes /etc/b-site/main.conf: "
            "b ships /etc/b-site/main.conf"
        ],
    }


@pytest.mark.parametrize("order", minion_settings.ORDERS)
def test_nothing_passes_failhard_a_prereq_or_an_explicit_order(order):
    chosen = {"order": order, "harmless": ["*"]}
    assert not passes(low("test.nop", "t", failhard=True), **chosen)
    assert not passes(low("service.dead", "t", prereq=[{"pkg": "b"}]), **chosen)
    assert batches(pkg("a", failhard=True), pkg("b"), **chosen) == [["a"], ["b"]]
    assert batches(pkg("a", order=1), pkg("b"), **chosen) == [["a"], ["b"]]
    assert batches(pkg("a", order=20_000), pkg("b", order=30_000), **chosen) == [["a"], ["b"]]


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
    assert not passes(low("mount.mounted", "/build", "mounts"), harmless=[entry])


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
        *(low("mount.mounted", "web"), low("kmod.present", "www"), pkg("d")),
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
        minion_settings.read({"pkgbatch": value})
