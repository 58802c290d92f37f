"""Items as people type them."""

import pytest

from tests.support.plans import gone, new, state

RPM = ("dnf", "dnf5", "yum")
SEGFAULT = 139


def test_each_way_to_write_a_version(host):
    items = ["multi=1.2-1", "multi==1.2-1", ["multi", "1.2-1"], {"multi": "1.2-1"}]
    items += ["multi<1.2-2,>1.0", "multi <= 1.2-1", "multi (<< 1.2-2)"]
    for item in items + ["multi-1.2-1", "multi-1.2-1.noarch"] * (not host.apt):
        outcome = host.apply([state("s", item)], "--dry-run")
        assert outcome.changes("s") == {"multi": new("1.2-1")}, item
    host.converge([state("s", "multi=1.2-1" if host.apt else "multi-1.2-1")])


def test_a_path_is_a_local_file_beside_the_plan(host):
    ending = "deb" if host.apt else "rpm"
    host.sh(
        f"cp {host.file('loose')} '/tmp/my tool.{ending}'; cp {host.file('loose')} /tmp/t.{ending}"
    )
    assert f"write ./t.{ending}" in host.apply([state("s", f"t.{ending}")]).comment("s")
    assert host.converge([state("s", f"./my tool.{ending}")]).difference == {"loose": new()}
    for path in (f"t.{ending}", f"./t.{ending}"):
        assert "write the name" in host.apply([state("s", path, ensure="removed")]).comment("s")


def test_a_pattern_is_over_the_repositories_and_upgrades_nothing(host):
    host.have("libx=1.0-1", "libfoo1.2")
    assert host.converge([state("s", "lib[fx]*")]).difference == {"libfoo102": new()}
    assert host.apply([state("s", "nothing*")]).reason("s") == "not_found"


def test_a_pattern_removes_what_is_installed(host):
    host.have("libfoo1.2", "libfoo102", "libx")
    outcome = host.converge([state("s", "libfoo1.*", "nothing*", ensure="removed")])
    assert outcome.difference == {"libfoo1.2": gone()}


def test_a_removal_with_a_version(host):
    host.have("multi=1.2-1", "libx=1.0-1")
    form = "{}={}" if host.apt else "{}-{}"
    items = [form.format("multi", "1.2"), form.format("libx", "2.0")]
    assert host.converge([state("s", *items, ensure="removed")]).difference == {
        "multi": gone("1.2-1")
    }


def test_a_real_name_wins_over_a_name_and_a_version(host):
    host.have("multi")
    host.converge([state("s", "multi-2.0", ensure="removed")], transactions=0)
    assert host.converge([state("multi-2.0")]).difference == {"multi-2.0": new()}


@pytest.mark.only(*RPM)
@pytest.mark.parametrize("capability", ["font(:lang=qq)", "python3dist(web[tls])"])
def test_a_real_capability_wins_over_what_it_looks_like(host, capability):
    assert host.converge([state("s", capability)]).difference == {"font-sans": new()}
    assert host.converge([state("s", capability, ensure="removed")]).difference == {
        "font-sans": gone()
    }


@pytest.mark.only(*RPM)
def test_a_removal_by_path(host):
    host.have("tool")
    outcome = host.converge([state("s", "/usr/bin/fixture-tool", ensure="removed")])
    assert outcome.difference == {"tool": gone()}


@pytest.mark.parametrize("ensure", ["installed", "removed"])
def test_what_has_no_one_meaning_fails_alone_and_shows_the_form(host, ensure):
    forms = {"multi=latest": "ensure: latest", "multi=": "1.2-3", "http://x/a.deb": "{url: URL"}
    if host.apt:
        forms |= {"multi/main": "from_repo: main", "~nmulti": "pattern", "@kit": "metapackage"}
    else:
        forms |= {"(multi)": "name a package"}
    outcome = host.apply([*(state(item, ensure=ensure) for item in forms), state("alpha")])
    assert outcome.difference == {"alpha": new()}
    for item, form in forms.items():
        assert (outcome.reason(item), form in outcome.comment(item)) == ("unsupported", True), item


@pytest.mark.only(*RPM)
@pytest.mark.parametrize("ensure", ["installed", "removed"])
def test_a_stream_that_no_repository_has_fails_alone(host, ensure):
    # It may also be a group, and Debian's dnf 4.23 crashes on any of those.
    crashes = host.run(f"{host.provider} group list").code == SEGFAULT
    reason, word = ("unsupported", "libcomps") if crashes else ("not_found", "module")
    outcome = host.apply([state("s", "@nowhere:18", ensure=ensure), state("alpha")])
    assert (outcome.reason("s"), outcome.difference) == (reason, {"alpha": new()})
    assert word in outcome.comment("s")
