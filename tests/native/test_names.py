import pytest

from tests.support.plans import gone, new, state

SEGFAULT = 128 + 11
RPM = ("dnf", "dnf5", "yum")


def test_a_virtual_or_an_obsoleted_name_is_reported_under_the_real_one(host):
    outcome = host.converge([state("lone-virtual"), state("ancestor")])
    assert outcome.changes("lone-virtual") == {"sole": new()}
    assert outcome.changes("ancestor") == {"heir": new()}


def test_a_real_package_is_not_satisfied_by_one_that_provides_its_name(host):
    host.have("sole")
    assert host.converge([state("dixie")]).difference == {"dixie": new()}


@pytest.mark.only(*RPM)
def test_a_name_that_still_exists_gives_way_to_what_obsoletes_it(host):
    assert host.converge([state("elder")]).changes("elder") == {"successor": new()}


@pytest.mark.only(*RPM)
def test_latest_replaces_an_obsoleted_package(host):
    host.sh(f"rpm -i {host.file('elder', repo='main')}")
    assert host.apply([state("elder")]).statuses == {"elder": "unchanged"}
    outcome = host.converge([state("elder", ensure="latest")])
    assert outcome.changes("elder") == {"elder": gone(), "successor": new()}


@pytest.mark.only("apt")
def test_several_providers_are_listed(host):
    outcome = host.apply([state("crowded-virtual"), state("alpha")])
    assert outcome.statuses == {"crowded-virtual": "failed", "alpha": "changed"}
    assert "provider-a, provider-b" in outcome.comment("crowded-virtual")


@pytest.mark.parametrize(
    "names", [("provider-b", "crowded-virtual"), ("crowded-virtual", "provider-b")]
)
def test_a_neighbour_settles_a_virtual_name_with_several_providers(host, names):
    assert list(host.converge(list(map(state, names))).difference) == ["provider-b"]


@pytest.mark.only("apt")
def test_so_does_a_neighbours_dependency(host):
    outcome = host.converge([state("crowded-virtual"), state("likes-b")])
    assert outcome.difference.keys() == {"likes-b", "provider-b"}


@pytest.mark.only(*RPM)
def test_the_solver_chooses_among_several_providers(host):
    assert list(host.converge([state("crowded-virtual")]).difference) in (
        ["provider-a"],
        ["provider-b"],
    )


def test_any_installed_provider_satisfies_a_virtual_name(host):
    host.have("provider-b")
    host.converge([state("crowded-virtual")], transactions=0)


def test_removal_goes_by_name_and_never_by_what_is_provided(host):
    host.have("sole")
    host.converge(
        [state("s", "lone-virtual", "never-heard-of-it", ensure="removed")], transactions=0
    )


def test_architectures(host):
    foreign = host.manager.foreign
    other = {"name": "biarch", "arch": foreign[1:]}
    outcome = host.converge([state("abroad"), state("other", other)])
    assert outcome.difference == {f"abroad{foreign}": new(), f"biarch{foreign}": new()}
    if not host.apt:  # as to dnf itself, any architecture will do
        assert "only for i686" in host.converge([state("biarch")], transactions=0).comment("biarch")
    own = "biarch" if host.apt else "biarch.x86_64"
    assert host.converge([state(own)]).difference == {"biarch": new()}
    native = {"name": "abroad", "arch": "amd64" if host.apt else "x86_64"}
    assert host.apply([state("s", native)]).statuses == {"s": "failed"}
    removal = host.converge([state("s", f"biarch{foreign}", ensure="removed")])
    assert removal.difference == {f"biarch{foreign}": gone()}


def test_a_name_is_never_an_option_or_syntax(host):
    host.have("yy")
    literal = [
        "yy-",
        "alpha+",
        "alph.",
        "x;id",
        "$(id)",
        "%(id)",
        "(alpha)",
        "?name(alpha)",
        "~nalpha",
        "ALPHA",
    ]
    outcome = host.apply([*map(state, literal), state("gx++"), state("libfoo1.2")])
    assert [name for name, status in outcome.statuses.items() if status == "failed"] == literal
    assert outcome.difference == {"gx++": new(), "libfoo1.2": new()}
    assert host.apply([state("s", "y.", "y+", ensure="removed")]).difference == {}
    for name in ("-y", "a b"):
        assert "is not a package name" in host.refuse([state("s", name)])


def test_names_for_each_family(host):
    outcome = host.converge(
        [
            state("s", {"name": {"apt": "alpha", "rpm": "bravo"}}),
            state("t", {"name": {"apt": None, "rpm": "golf"}}),
        ]
    )
    assert set(outcome.difference) == ({"alpha"} if host.apt else {"bravo", "golf"})


def test_yaml_names_and_versions_keep_their_text(host):
    host.write("/tmp/plan.yaml", "packages:\n  389:\n  no:\n  multi: 1.10\n")
    command = f"pkgbatch install --json --provider {host.provider} --plan /tmp/plan.yaml"
    assert host.observe(lambda: host.run(command)).difference == {
        "389": new(),
        "no": new(),
        "multi": new("1.10-1"),
    }


@pytest.mark.only(*RPM)
@pytest.mark.parametrize("path", ["/usr/bin/fixture-tool", "/usr/share/tool/data"])
def test_a_file_path_names_the_package_that_has_it(host, path):
    assert host.converge([state("s", path)]).changes("s") == {"tool": new()}


@pytest.mark.only(*RPM)
def test_a_group(host):
    states = [state("kit", {"group": "kit"}), state("dixie")]
    if host.run(f"{host.provider} group list").code == SEGFAULT:  # as Debian's dnf 4.23 does
        outcome = host.apply(states)
        assert outcome.statuses == {"kit": "failed", "dixie": "changed"}
        assert "upgrade python3-libcomps" in outcome.comment("kit")
        return
    if host.provider == "yum":  # test_groups.py has `objects`, which keeps a conditional member.
        host.set_option("group_command=compat")
    outcome = host.converge(states)
    members = ["alpha", "bravo", "foxtrot"]  # the last on the condition that the first is there
    assert outcome.changes("kit") == dict.fromkeys(members, new())
    host.converge([state("s", "@kit", "@Tool Kit")], transactions=0)
    # The group takes its members with it only if they are not marked as the user's.
    removal = host.converge([state("s", "@kit", ensure="removed")])
    assert removal.difference == dict.fromkeys(members, gone())
    assert "nope" in host.apply([state("s", {"group": "nope"})]).comment("s")


@pytest.mark.only("apt")
def test_apt_says_that_it_has_no_groups(host):
    outcome = host.apply([state("kit", {"group": "kit"}), state("dixie")])
    assert outcome.statuses == {"kit": "failed", "dixie": "changed"}
    assert "no package groups" in outcome.comment("kit")


def test_a_near_match_is_one_slip_away_and_a_replacement_is_named(host):
    hints = {
        "wtpo": " (did you mean wtop?)",
        "myrtle-server": "",
        "forgotten": " (it is replaced by newcomer)",
    }
    outcome = host.apply(list(map(state, hints)))
    for name, hint in hints.items():
        assert outcome.comment(name) == f"no package is named {name}{hint}"
        assert outcome.reason(name) == "not_found"


def test_a_typo_fails_its_whole_state_and_no_other(host):
    outcome = host.apply(
        [
            state("golf"),
            state("six", "alpha", "bravo", "charlei", "dixie", "foxtrot", "yy"),
            state("app"),
        ]
    )
    assert outcome.statuses == {"golf": "changed", "six": "failed", "app": "changed"}
    assert "charlei (did you mean charlie?)" in outcome.comment("six")
    assert (set(outcome.difference), outcome.transactions) == ({"golf", "app", "libx"}, 1)
