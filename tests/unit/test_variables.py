"""Variables and `when`, on a host that claims to be one release or another."""

import json
import os
import pickle

import pytest

from pkgbatch import Lock, Plan, PlanError, load, os_release

RELEASES = {
    "debian": {"ID": "debian", "VERSION_ID": "12", "VERSION_CODENAME": "bookworm"},
    "sid": {"ID": "debian", "VERSION_CODENAME": "forky"},
    "mint": {
        "ID": "linuxmint",
        "ID_LIKE": "ubuntu",
        "VERSION_ID": "22.1",
        "UBUNTU_CODENAME": "noble",
    },
    "ubuntu": {"ID": "ubuntu", "VERSION_ID": "24.04", "VERSION_CODENAME": "noble"},
    "rhel": {"ID": "rhel", "ID_LIKE": "fedora", "VERSION_ID": "9.4"},
}
BOTH = """
states:
  - id: vendor
    repository:
      apt: {uris: "https://a.example/${distribution}", suites: "${codename}-pgdg", components: main}
      rpm: {baseurl: "https://a.example/el${release}/${basearch}/${site}"}
      key: https://a.example/${releasever}.asc
"""


@pytest.fixture(autouse=True)
def host(monkeypatch):
    def become(name):
        monkeypatch.setattr(os_release, "read", lambda: RELEASES[name])

    become("debian")
    return become


def items(plan):
    return [str(item) for state in plan.graph.packages.values() for item in state.packages]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("debian", "apt-debian-12"),
        ("ubuntu", "apt-ubuntu-24.04"),
        ("mint", "apt-linuxmint-22"),
        ("rhel", "rpm-rhel-9"),
    ],
)
def test_the_built_in_variables_describe_the_host(host, name, expected):
    host(name)
    plan = load(packages=["${family}-${distribution}-${release}", "headers-${kernel}"])
    assert items(plan) == [expected, f"headers-{os.uname().release}"]


def test_a_later_layer_wins_for_an_earlier_one_and_set_wins_over_all(write, cli):
    base = write("base.yaml", "vars: {major: 15, v: 1.10}\npackages:\n  pg-${major}: ${v}")
    top = write("top.yaml", "vars: {major: 16, v: }")
    assert items(load(base, top)) == ["pg-16 1.10"]
    shown = cli("plan", "--plan", base, "--plan", top, "--set", "major=17", "--set=v=2:1=").stderr
    assert "'2:1=' is not a version" in shown
    assert (
        "packages: pg-17 1.10"
        in cli("plan", "--plan", base, "--plan", top, "--set=major=17").stdout
    )


def test_layers_merge_by_the_names_that_result(write):
    base = write("base.yaml", "vars: {n: 16}\npackages: ['pg-${n}=1', 'doc-${n}']")
    top = write("top.yaml", "states: [{id: packages, packages: [pg-16=2], without: doc-16}]")
    assert items(load(base, top)) == ["pg-16=2"]


def test_a_command_an_answer_and_a_secret_keep_their_own_dollars(write):
    text = """
    vars: {x: y}
    states:
      - {id: "${x}", run: "echo ${x} ${HOME}", unless: "test ${x}", env: {A: "${x}"}}
      - {id: p, packages: [a], debconf: {a/b: "${x}"}}
    """
    step, packages = load(write("p.yaml", text)).states
    kept = (step.id, step.run[5:9], step.unless[5:], step.env["A"], packages.debconf["a/b"].value)
    assert kept == ("${x}",) * 5


@pytest.mark.parametrize("value", ["a b", "--force", "[a, b]", "{name: a}", ""])
def test_a_value_never_becomes_an_option_or_several_packages(value):
    with pytest.raises(PlanError, match="is not a package name"):
        load({"packages": ["${x}"]}, variables={"x": value})


def test_a_value_is_not_filled_in_again(write):
    plan = load(write("p.yaml", "vars: {a: '${b}', b: c}\npackages: ['${a}']"))
    assert (items(plan), "p.yaml:1: the value of a stays text" in plan.warnings[0]) == (
        ["${b}"],
        True,
    )


@pytest.mark.parametrize(
    ("name", "suite"), [("debian", "bookworm-pgdg"), ("rhel", "${codename}-pgdg")]
)
def test_dnf_keeps_its_own_variables_and_each_family_needs_only_its_own(write, host, name, suite):
    host(name)
    repository = load(write("p.yaml", BOTH)).states[0].repository
    assert repository.apt.suites == (suite,)
    major = RELEASES[name]["VERSION_ID"].partition(".")[0]
    assert repository.rpm.baseurl[0] == f"https://a.example/el{major}/${{basearch}}/${{site}}"
    assert repository.key[0] == "https://a.example/${releasever}.asc"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "vars: {major: 1}\npackages: ['a${majr}']",
            "p:2: unknown variable 'majr' (did you mean 'major'?)",
        ),
        ("vars: {major: }\npackages: ['a${major}']", "has no value; pass --set major=VALUE"),
        ("packages: ['a${v:-1}']", "'${v:-1}' is not a variable"),
        ("packages: ['a${v']", "'${v' is not a variable"),
        ("packages: [a${v}]", "quote a value with a variable"),
        ("vars: {v: 1}\npackages: [a-$v]", "p:2: $v needs braces; write ${v}"),
        ("packages: [linux-headers-$kernel]", "write ${kernel}"),
        ("vars: {release: 3}", "release is built in"),
        ("vars: {a: [b, c]}", "vars: a must be one line of text"),
        ("vars: {a-b: c}", "'a-b' is not a variable's name"),
        ("vars: [a]", "vars must be a mapping"),
        (f"vars: {{a: {'x' * 2049}}}", "over the limit of 2,048"),
        (BOTH.replace("${distribution}", "${site}"), "p:5: unknown variable 'site'"),
        (BOTH.replace("${codename}", "${s}") + "vars: {s: a b}", "must be one word here"),
        ("states: [{id: a, run: b, when: 'release == 12'}]", "it takes no expression"),
        ("states: [{id: a, run: b, when: {relase: 12}}]", "(did you mean 'release'?)"),
        ("states: [{id: a, run: b, when: {release: '>=12'}}]", "list the values"),
        ("states: [{id: a, run: b, when: {release: bookworm}}]", "write codename"),
        ("states: [{id: a, run: b, when: {family: Debian}}]", "write distribution"),
        ("states: [{id: a, run: b, when: {release: []}}]", "needs a value"),
        ("states: [{id: a, run: b, when: {distribution: debain}}]", "write debian"),
        ("states: [{id: a, run: b, when: {arch: x64}}]", "write amd64"),
        ("architectures: [i686]", "dpkg calls i686 i386"),
    ],
    ids=range(23),
)
def test_a_mistake_is_named(write, text, expected):
    with pytest.raises(PlanError) as raised:
        load(write("p", text))
    assert expected in str(raised.value)


def test_a_variable_with_a_bad_value_is_not_also_called_unknown(write):
    with pytest.raises(PlanError) as raised:
        load(write("p", "vars: {tools: [a, b]}\npackages: ['${tools}']"))
    assert len(raised.value.problems) == 1


def test_a_misspelt_set_does_not_leave_the_default_in_force():
    with pytest.raises(PlanError, match=r"--set majr: the plan has no such variable .*'major'"):
        load({"vars": {"major": 15}, "packages": ["pg-${major}"]}, variables={"majr": "17"})


@pytest.mark.parametrize(
    ("when", "hosts"),
    [
        ({"distribution": ["Debian", "ubuntu"], "release": 12}, ["debian"]),
        ({"family": "apt"}, ["debian", "sid", "mint", "ubuntu"]),
        ({"release": ["9", "24.04"]}, ["ubuntu", "rhel"]),
        ({"release": "9.4"}, ["rhel"]),
        ({"codename": "noble"}, ["mint", "ubuntu"]),
        ({"arch": os.uname().machine}, list(RELEASES)),
        ({"role": "db"}, []),
    ],
)
def test_every_name_of_a_when_must_match(host, when, hosts):
    def applies(name):
        host(name)
        return items(
            load({"vars": {"role": "web"}, "states": [{"id": "a", "packages": "a", "when": when}]})
        )

    assert list(filter(applies, RELEASES)) == hosts


def test_only_a_state_that_applies_needs_what_the_host_lacks(host):
    state = {"id": "a", "packages": {"a": "1~deb${release}"}}
    host("sid")
    assert items(load({"states": [{**state, "when": {"release": 12}}]})) == []
    with pytest.raises(PlanError, match="this host has no release"):
        load({"states": [state]})
    assert items(load({"states": [state]}, variables={"release": "14"})) == ["a 1~deb14"]


def test_when_means_the_same_in_a_copy_a_dump_and_another_plan():
    states = [{"id": n, "packages": n, "when": {"role": n}} for n in ("web", "db")]
    plan = load({"vars": {"role": "web", "token": "hunter2"}, "states": states})
    dump = plan.model_dump_json()
    copies = [
        Plan.model_validate_json(dump),
        Plan(states=plan.states),
        pickle.loads(pickle.dumps(plan)),
    ]
    assert ([items(copy) for copy in copies], "hunter2" in dump) == ([["web"]] * 3, False)


def test_plan_shows_the_result_and_what_is_skipped(write, cli):
    write("p.yaml", BOTH + "  - {id: old, packages: [a], when: {release: 11}}\narchitectures: i386")
    assert cli("plan", "--plan=p.yaml").stdout.splitlines()[:3] == [
        "architectures on apt: i386",
        "repository vendor: https://a.example/debian bookworm-pgdg main; https://a.example/el12/${basearch}/${site}",
        "skipped old (when: release is 12, not 11)",
    ]
    states = json.loads(cli("plan", "--plan=p.yaml", "--json").stdout)["states"]
    assert [bool(state["skipped"]) for state in states] == [False, False, True]


def test_an_older_lock_with_a_codename_in_braces_still_fits_its_plan():
    plan = load({"states": [{"id": "a", "packages": "a", "from_repo": "${codename}-backports"}]})
    lock = Lock(system="", requests={"a from ${codename}-backports": ()})
    lock.require_plan(plan, "apt")
    assert list(lock.requests) == ["a from bookworm-backports"]
