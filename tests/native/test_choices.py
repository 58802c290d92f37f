"""Situations in which a choice of our own would differ from the manager's."""

import re

import pytest

from containers.packages import Fixture
from tests.support.plans import gone, new, pin, state

RPM = ("dnf", "dnf5", "yum")
DNF = ("dnf", "dnf5")


@pytest.mark.only("apt")
def test_an_unused_package_that_must_be_upgraded_gets_its_new_dependency(host):
    host.have("orphan=1.0-1")
    host.sh("apt-mark auto orphan")
    assert host.converge([state("libq")]).dependencies("libq") == {
        "orphan": ("1.0-1", "2.0-1"),
        "newdep": new(),
    }
    host.sh("apt-get check")
    assert host.manager.automatic(host) >= {"orphan", "newdep"}


@pytest.mark.only("apt")
def test_latest_is_apts_candidate_even_if_that_is_older(host):
    host.have("browser")
    host.sh(host.manager.add_repository("extra"))
    host.write("/etc/apt/preferences", "Package: *\nPin: release a=extra\nPin-Priority: 1000\n")
    assert host.converge([state("browser", ensure="latest")]).difference == {
        "browser": ("1:1-1", "130-1")
    }


@pytest.mark.only("apt")
@pytest.mark.parametrize("names", [["likes-either", "likes-b"], ["likes-b", "likes-either"]])
def test_the_order_of_states_decides_an_alternative_as_that_of_arguments_does(host, names):
    chosen = re.findall(r"^Inst (\S+)", host.native("install", "-s", *names), re.MULTILINE)
    assert host.apply(list(map(state, names))).difference.keys() == set(chosen)


def test_a_version_of_a_virtual_name_is_the_provided_one(host):
    host.have("api-old")
    assert host.converge([state("s", pin("api", ">=5"))]).difference == {"api-new": new()}
    host.converge([state("s", "api<2")], transactions=0)


@pytest.mark.only("apt")
def test_a_provided_version_comes_from_the_native_architecture(new_host):
    fields = {"Multi-Arch": "foreign"}
    builds = [
        Fixture("backend", repo="own", only="apt", arch=arch, provides="abi = 5", fields=fields)
        for arch in ("native", "foreign")
    ]
    host = new_host(fixtures=builds).subscribe("own")
    assert host.converge([state("s", "abi=5")]).difference == {"backend": new()}


@pytest.mark.only("apt")
def test_a_virtual_name_is_found_if_only_another_architecture_provides_it(new_host):
    plugin = Fixture("plugin", repo="own", only="apt", arch="foreign", provides="codec")
    host = new_host(fixtures=[plugin]).subscribe("own")
    assert "Inst plugin:i386" in host.native("install", "-s", "codec")
    assert host.converge([state("codec")]).difference == {"plugin:i386": new()}


@pytest.mark.only(*RPM)
def test_latest_from_one_repository_ignores_a_replacement_in_another(host):
    host.have("runner")
    host.sh(host.manager.add_repository("extra"))
    host.converge([state("runner", ensure="latest", from_repo="main")], transactions=0)


@pytest.mark.only(*DNF)
def test_a_capability_does_not_hold_back_one_of_its_providers(new_host):
    fixtures = [
        Fixture("courier", repo="own", only="rpm", provides="carrier"),
        Fixture("courier", "2.0-1", repo="own", only="rpm"),
        Fixture("pigeon", repo="own", only="rpm", provides="carrier"),
    ]
    host = new_host(fixtures=fixtures).subscribe("own")
    outcome = host.converge([state("courier"), state("carrier")])
    assert outcome.difference == {"courier": new("2.0-1"), "pigeon": new()}


@pytest.mark.only(*RPM)
@pytest.mark.parametrize("needed", ["recruit = 1.0-1", "recruit = 2.0-1"])
def test_a_package_that_replaces_only_older_versions_keeps_its_mark(new_host, needed):
    fixtures = [
        *(Fixture("veteran", version, repo="own", only="rpm") for version in ("1.0-1", "2.0-1")),
        *(
            Fixture("recruit", version, repo="own", only="rpm", obsoletes="veteran < 2")
            for version in ("1.0-1", "2.0-1")
        ),
        Fixture("squad", repo="own", only="rpm", requires=needed),
    ]
    host = new_host(fixtures=fixtures).subscribe("own")
    host.have("squad")
    assert host.converge([state("veteran")]).difference == {"veteran": new("2.0-1")}
    assert "recruit" in host.manager.automatic(host)


@pytest.mark.only(*RPM)
def test_a_pattern_keeps_the_package_that_has_replaced_one_of_its_names(new_host):
    fixtures = [
        *(Fixture(f"plug-{age}", repo="own", only="rpm") for age in ("old", "new")),
        Fixture("outlet", repo="own", only="rpm", obsoletes="plug-old"),
        Fixture("outlet", "2.0-1", repo="own", only="rpm"),
    ]
    host = new_host(fixtures=fixtures).subscribe("own")
    host.have("outlet=1.0-1")
    outcome = host.apply([state("plugs", "plug-*"), state("outlet", "outlet=2.0-1")])
    assert outcome.statuses == {"plugs": "changed", "outlet": "failed"}, outcome
    assert outcome.difference == {"plug-new": new()}
    # With a version, nothing stands in for a name.
    host.converge([state("plugs", pin("plug-*", "1.0")), state("outlet", "outlet=2.0-1")])
    assert "plug-old" in host.installed()


def test_a_pattern_that_is_partly_installed_loses_nothing_to_a_neighbour(new_host):
    fixtures = [
        *(Fixture(f"plug-{age}", repo="own") for age in ("old", "new")),
        Fixture("cover", repo="own", conflicts="plug-old"),
    ]
    host = new_host(fixtures=fixtures).subscribe("own")
    host.have("plug-old")
    outcome = host.apply([state("plugs", "plug-*"), state("cover", allow_remove=True)])
    assert outcome.statuses == {"plugs": "changed", "cover": "failed"}, outcome
    assert outcome.difference == {"plug-new": new()}


def test_a_stand_in_does_not_satisfy_a_real_name_for_want_of_metadata(host):
    host.have("fetch-minimal")
    host.native("forget")
    assert host.converge([state("fetch")]).difference == {"fetch": new()}


@pytest.mark.only(*DNF)
@pytest.mark.parametrize("options", [{}, {"from_repo": "fixtures"}])
def test_a_package_of_a_preferred_repository_is_not_replaced_from_another(host, options):
    host.sh(host.manager.add_repository("extra"))
    host.set_option("priority=10", "main")
    assert host.converge([state("runner", **options)]).difference == {"runner": new()}


@pytest.mark.only(*RPM)
def test_a_replacement_is_no_undeclared_removal(host):
    host.sh(f"rpm -i {host.file('core', repo='main')} {host.file('addon', repo='main')}")
    outcome = host.converge([state("core", ensure="latest")])
    assert outcome.difference == {"core": ("1.0-1", "2.0-1"), "addon": gone()}


@pytest.mark.only(*DNF)
def test_a_module_goes_with_the_kernel_that_the_limit_evicts(host):
    host.set_option("installonly_limit=3")
    host.have("kern=1-1", "kern=2-1", "kern=3-1", "kern-driver")
    outcome = host.converge([state("kern", ensure="latest")])
    assert outcome.difference == {"kern": ("1-1,2-1,3-1", "2-1,3-1,4-1"), "kern-driver": gone()}


@pytest.mark.only(*DNF)
@pytest.mark.parametrize("earlier", [[], ["shaky=1-1"]], ids=["new", "upgrade"])
def test_latest_passes_over_a_broken_version_unless_the_host_wants_the_best(host, earlier):
    if earlier:
        host.have(*earlier)
    latest = [state("shaky", ensure="latest")]
    host.set_option("best=True")
    assert host.apply(latest).reason("shaky") == "unsolvable"
    host.set_option("best=False")
    outcome = host.converge(latest)
    assert host.installed()["shaky"] == "2-1"
    for run in (outcome, host.apply(latest)):
        assert "shaky-3-1.noarch is newer" in run.comment("shaky")


def lock_below_two(host):
    if host.provider == "dnf5":
        condition = '{key = "evr", comparator = "<", value = "2"}'
        text = f'version = "1.0"\n[[packages]]\nname = "multi"\nconditions = [{condition}]\n'
        path = "/etc/dnf/versionlock.toml"
    else:
        path, text = "/etc/dnf/plugins/versionlock.list", "multi-1.*\n"
    host.write(path, text)
    return lambda: host.sh(f"cat {path}") == text


@pytest.mark.only(*DNF)
@pytest.mark.parametrize("options", [{}, {"hold": True}])
def test_latest_stays_inside_a_lock_on_a_range(host, options):
    if host.lacks_holds():
        return
    host.have("multi=1.0-1")
    is_intact = lock_below_two(host)
    outcome = host.converge([state("multi", ensure="latest", **options)])
    assert outcome.difference == {"multi": ("1.0-1", "1.10-1")}
    assert host.apply([state("s", "multi=2.0", **options)]).reason("s") == "held"
    assert is_intact()


@pytest.mark.only(*DNF)
@pytest.mark.parametrize("named", [["provider-a"], ["provider-a", "provider-b"]])
@pytest.mark.parametrize("neighbours", [[], ["alpha"]], ids=["alone", "in a batch"])
def test_a_removal_installs_no_other_provider(host, named, neighbours):
    host.have("provider-a", "wants-any")
    removal = state("s", *named, ensure="removed", allow_remove=True)
    outcome = host.converge([removal, *map(state, neighbours)])
    assert outcome.difference == {
        "provider-a": gone(),
        "wants-any": gone(),
        **dict.fromkeys(neighbours, new()),
    }


@pytest.mark.only(*RPM)
@pytest.mark.parametrize("item", [{"name": "zd.i686"}, pin("zd.i686", "2")], ids=["latest", "pin"])
def test_moving_one_architecture_never_erases_the_other(host, item):
    host.have("zd=1-1.x86_64", "zd=1-1.i686")
    states = [state("s", item, ensure="latest")]
    rehearsal, outcome = host.apply(states, "--dry-run"), host.apply(states)
    assert rehearsal.essentials() == outcome.essentials()
    version = "2-1" if outcome.report["ok"] else "1-1"
    assert [host.installed()[name] for name in ("zd", "zd.i686")] == [version, version]


@pytest.mark.only(*DNF)
def test_the_hosts_cache_directory_is_used(host):
    host.set_option("cachedir=/var/cache/elsewhere")
    host.sh(host.manager.add_repository("main", host.serve()))
    host.native("refresh")
    assert host.apply([state("alpha")], "--refresh", "never").difference == {"alpha": new()}


@pytest.mark.only(*RPM)
def test_metadata_that_the_operator_expired_is_refreshed(host):
    host.sh(host.manager.add_repository("main", host.serve()))
    host.have("sole")
    host.native("clean", "expire-cache")
    before = host.refreshes()
    host.apply([state("lone-virtual")])  # reads the cache, and must leave it expired
    assert host.refreshes() == before
    host.apply([state("alpha")])
    assert host.refreshes() == before + 1


@pytest.mark.only("apt")
def test_settings_for_apt_get_alone_apply(host):
    host.write("/etc/apt/apt.conf.d/lean", 'Binary::apt-get::APT::Install-Recommends "false";')
    assert host.converge([state("sociable1")]).difference == {"sociable1": new()}


@pytest.mark.only(*RPM)
def test_an_excluded_package_is_said_to_be_excluded(host):
    host.have("multi=1.0-1")
    host.set_option("exclude=alpha multi")
    outcome = host.apply([state("alpha"), state("multi", ensure="latest")])
    assert (outcome.reason("alpha"), outcome.statuses["multi"]) == ("excluded", "unchanged")
    assert "exclude alpha" in outcome.comment("alpha")
    assert "exclude multi" in outcome.comment("multi")


@pytest.mark.only("apt")
def test_a_negative_pin_is_named_as_the_cause(host):
    host.write("/etc/apt/preferences", "Package: libx\nPin: version *\nPin-Priority: -1\n")
    for name in ("libx", "app"):
        outcome = host.apply([state(name)])
        assert outcome.reason(name) == "excluded"
        assert "a negative pin forbids libx" in outcome.comment(name)


def test_from_repo_says_when_a_package_is_from_elsewhere(host):
    host.have("ported1")
    host.converge([state("ported2", from_repo="backports")])
    outcome = host.apply(
        [state(name, from_repo="backports") for name in ("ported1", "ported2", "alpha")]
    )
    assert "ported1 1.0-1 is not from backports" in outcome.comment("ported1")
    assert outcome.comment("ported2") == "already installed: ported2"
    expected = "alpha 1.0-1 is not from backports" if host.apt else "in backports is not available"
    assert expected in outcome.comment("alpha")


@pytest.mark.only("apt")
def test_a_file_is_solved_by_its_own_needs_beside_a_repositorys_build_of_its_version(new_host):
    fixtures = [
        *(Fixture(name, repo="own") for name in ("quill", "slate")),
        Fixture("writer", repo="own", requires="quill"),
        Fixture("writer", "2.0-1", repo="own"),
        Fixture("writer", repo="files", requires="slate"),
    ]
    host = new_host(fixtures=fixtures).subscribe("own")
    host.write("/etc/apt/apt.conf.d/resolver", "APT::Get::CallResolver true;")  # apt-get is asked
    file = host.file("writer").replace("/fixtures", "/own")
    assert host.converge([state("writer", file)]).difference == {"writer": new(), "slate": new()}
