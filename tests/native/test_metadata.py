"""The refresh policy and unreliable repositories, counted at a mirror on loopback."""

import re

import pytest

from tests.support.plans import new, once, state, step

NO_DELAYS = 'Acquire::Retries::Delay "false";'


@pytest.fixture
def mirrored(host):
    """The main repository is on the mirror, and the host has no metadata."""
    host.sh(host.manager.add_repository("main", host.serve()))
    host.native("forget")
    return host


def refreshes_during(host, states, *flags):
    before = host.refreshes()
    outcome = host.apply(states, *flags)
    return host.refreshes() - before, outcome


def test_missing_metadata_is_fetched_once(mirrored):
    states = [state("alpha"), state("bravo", require=["alpha"])]
    count, outcome = refreshes_during(mirrored, states)
    assert (count, outcome.report["ok"]) == (1, True)


def test_a_dry_run_without_metadata_predicts_and_leaves_none(mirrored):
    folders = "/var/lib/apt /var/cache /var/tmp /var/log"
    listing = f"find {folders} -type f -printf '%p %s %T@\\n' | sort"
    before = mirrored.sh(listing)
    assert mirrored.apply([state("app")], "--dry-run").changes("app") == {"app": new()}
    assert mirrored.sh(listing) == before
    mirrored.converge([state("app")])


def test_a_converged_plan_needs_no_metadata(host):
    host.have("alpha")
    host.sh(host.manager.add_repository("main", host.serve()))
    host.native("forget")
    host.converge([state("alpha", refresh=True)], transactions=0)
    assert host.refreshes() == 0


def test_a_converged_virtual_name_fetches_metadata_only_if_there_is_none(mirrored):
    mirrored.have(mirrored.file("sole", repo="main"))
    mirrored.native("forget")
    counts = [refreshes_during(mirrored, [state("lone-virtual")])[0] for _ in range(2)]
    assert counts == [1, 0]


def test_the_refresh_policy(mirrored):
    count, outcome = refreshes_during(mirrored, [state("alpha")], "--refresh", "never")
    assert (count, outcome.statuses) == (0, {"alpha": "failed"})
    assert refreshes_during(mirrored, [state("alpha")])[0] == 1
    assert refreshes_during(mirrored, [state("bravo")])[0] == 0
    assert refreshes_during(mirrored, [state("dixie", refresh=True)])[0] == 1
    assert refreshes_during(mirrored, [state("dixie")], "--refresh", "always")[0] == 1
    assert refreshes_during(mirrored, [state("typo1"), state("typo2"), state("golf")])[0] == 1


def test_latest_refreshes_once_in_every_run(mirrored):
    mirrored.apply([state("alpha")])
    latest = [state("alpha", ensure="latest"), state("bravo", ensure="latest", require="alpha")]
    assert [refreshes_during(mirrored, latest)[0] for _ in range(2)] == [1, 1]
    assert refreshes_during(mirrored, latest, "--refresh", "never")[0] == 0


@pytest.mark.parametrize("says_so", [True, False])
def test_a_step_adds_a_repository(host, says_so):
    add = once("repo", host.manager.add_repository("extra", host.serve()), refresh=says_so)
    states = [state("alpha"), add, state("extra-one", require=["repo"])]
    rehearsal = host.apply(states, "--dry-run")
    assert (rehearsal.statuses["extra-one"], rehearsal.states["extra-one"]["uncertain"]) == (
        "changed",
        True,
    )
    assert "uncertain" in rehearsal.comment("extra-one")
    assert host.converge(states).difference == {"alpha": new(), "extra-one": new()}
    assert host.refreshes("extra") == 1 or not (says_so or host.apt)


def test_a_step_that_says_so_brings_newer_versions_into_view(host):
    add = once("repo", host.manager.add_repository("extra"), refresh=True)
    assert host.apply([add, state("charlie", require=["repo"])]).difference == {
        "charlie": new("2.0-1")
    }


@pytest.mark.parametrize("busy", ["/extra/", "extra-one"])
def test_a_repository_that_is_busy_for_a_while(host, busy):
    host.sh(host.manager.add_repository("extra", host.serve("--busy 2", f"--only {busy}")))
    outcome = host.apply([state("alpha"), state("extra-one")])
    assert (outcome.report["ok"], outcome.transactions) == (True, 1), outcome
    assert host.requests(" 503 ") > 0


def test_retries_are_bounded(host):
    host.write("/etc/apt/apt.conf.d/hasty", NO_DELAYS)
    host.sh(host.manager.add_repository("extra", host.serve("--busy 9999", "--only extra-one")))
    outcome = host.apply([state("extra-one"), state("extra-two")])
    assert outcome.statuses == {"extra-one": "failed", "extra-two": "changed"}
    assert "503" in outcome.comment("extra-one")
    assert 1 < host.requests(" 503 -") < 100


@pytest.mark.parametrize("stall", [0, 2])
def test_a_mirror_that_drops_or_stalls_four_requests(host, stall):
    host.write("/etc/apt/apt.conf.d/hasty", NO_DELAYS + 'Acquire::http::Timeout "1";')
    mirror = host.serve("--drop 4", f"--stall {stall}", "--only extra-one")
    host.sh(host.manager.add_repository("extra", mirror))
    host.sh("echo timeout=1 >> /etc/yum.repos.d/extra.repo")
    assert host.apply([state("extra-one")]).difference == {"extra-one": new()}
    assert host.requests("dropped") == 4


@pytest.mark.only("dnf", "dnf5", "yum")
def test_a_state_that_follows_a_bad_repository_gets_no_other_package_of_its_name(host):
    add = host.manager.add_repository("untrusted")
    add += "; printf '%s=1\\n' repo_gpgcheck skip_if_unavailable >> /etc/yum.repos.d/untrusted.repo"
    states = [once("vendor", add, refresh=True), step("then", require=["vendor"])]
    states += [state("charlie", require=["then"]), state("alpha")]
    for status in ("changed", "unchanged"):
        outcome = host.apply(states)
        assert (outcome.reason("charlie"), outcome.statuses["alpha"]) == ("repository", status)
        assert "'vendor'" in outcome.comment("charlie")


def test_a_clock_that_was_set_back_stops_no_refresh(mirrored):
    mirrored.apply([state("alpha")])
    mirrored.sh("find /var/lib/apt /var/cache -exec touch -c -h -d '+2 days' {} + || true")
    assert refreshes_during(mirrored, [state("alpha")], "--refresh", "always")[0] == 1


@pytest.mark.only("apt")
def test_lists_that_the_download_user_plants_are_not_believed(mirrored):
    plant = """
        cd /var/tmp/pkgbatch-*/downloads; cp -a /var/lib/apt/lists .
        sed -i 's/^Package: bravo$/Package: bravo\\nDepends: golf/' lists/*_Packages"""
    states = [state("alpha"), once("plant", plant, require=["alpha"])]
    outcome = mirrored.apply([*states, state("bravo", require=["plant"])])
    assert outcome.difference == {"alpha": new(), "bravo": new()}


def test_a_download_that_is_gone(host):
    host.sh("cp -a /fixtures /tmp/mirror")
    root = host.serve(folder="/tmp/mirror").replace("//", "//deploy:hunter2@")
    host.sh(host.manager.add_repository("main", root))
    host.native("refresh")
    host.sh("rm /tmp/mirror/*/main/libx*")
    count, outcome = refreshes_during(host, [state("alpha"), state("app"), state("bravo")])
    assert outcome.statuses == {"alpha": "changed", "app": "failed", "bravo": "changed"}
    assert (count, outcome.transactions) == (1, 1)
    assert ("404" in outcome.comment("app"), outcome.reason("app")) == (True, "download")
    assert "hunter2" not in repr(outcome) + outcome.err


def may_prefetch(host):
    """The downloader is ended by a kill, which a Berkeley DB may not survive."""
    return host.apt or not host.exists("/var/lib/rpm/Packages")


@pytest.mark.only("apt", "dnf", "dnf5")
@pytest.mark.parametrize("flags", [(), ("--no-prefetch",)], ids=["on", "off"])
def test_prefetching_downloads_early_and_installs_nothing_early(mirrored, flags):
    before = mirrored.sh("ls /var/tmp")
    seen = "for i in $(seq 20); do grep -q bravo /tmp/mirror.log && break; sleep 0.1; done"
    seen += "; cp /tmp/mirror.log /tmp/early"
    between = once("between", f"{seen}; ! {mirrored.present('bravo')}", require=["alpha"])
    outcome = mirrored.apply([state("alpha"), between, state("bravo", require=["between"])], *flags)
    assert outcome.report["ok"], outcome
    assert ("bravo" in mirrored.sh("cat /tmp/early")) == (not flags and may_prefetch(mirrored))
    assert mirrored.requests("GET .*bravo") == 1
    assert mirrored.sh("ls /var/tmp") == before


@pytest.mark.only("apt", "dnf", "dnf5")
def test_a_prefetched_archive_is_private_and_verified(mirrored):
    archive = "/var/tmp/pkgbatch-*/downloads/bravo*"
    spoil = f"""
        for i in $(seq 50); do [ -s {archive} ] && break; sleep 0.1; done; sleep 0.3
        [ "$(stat -c %a /var/tmp/pkgbatch-*/[ds]* | sort -u)" = 700 ] || exit 1
        touch -r {archive} /tmp/stamp
        printf spoilt | dd of=$(echo {archive}) bs=1 seek=200 conv=notrunc
        touch -r /tmp/stamp {archive}"""
    states = [
        state("alpha"),
        once("spoil", spoil, require=["alpha"]),
        state("bravo", require=["spoil"]),
    ]
    outcome = mirrored.apply(states)
    if may_prefetch(mirrored):
        assert outcome.difference == {"alpha": new(), "bravo": new()}
        assert mirrored.requests("GET .*bravo") > 1
    else:
        assert (outcome.statuses["spoil"], mirrored.requests("GET .*bravo")) == ("failed", 0)


@pytest.mark.only("apt", "dnf", "dnf5")
def test_the_download_starts_with_the_run_and_follows_the_order_of_need(mirrored):
    seen = "for i in $(seq 100); do grep -q alpha /tmp/mirror.log && break; sleep 0.1; done"
    first = once("first", f"{seen}; sleep 0.5; cp /tmp/mirror.log /tmp/early")
    states = [state("alpha", require=["app"]), state("app", require=["bravo"]), first]
    if not mirrored.apt:
        mirrored.sh("echo max_parallel_downloads=1 >> /etc/dnf/dnf.conf")
    mirrored.native("refresh")
    outcome = mirrored.apply([*states, state("bravo", require=["first"])])
    assert outcome.difference.keys() == {"alpha", "bravo", "app", "libx"}
    early = re.findall(r"GET \S*/(alpha|bravo|app|libx)[-_]", mirrored.sh("cat /tmp/early"))
    orders = [["bravo", *middle, "alpha"] for middle in (["app", "libx"], ["libx", "app"])]
    assert early in (orders if may_prefetch(mirrored) else [[]])
    assert mirrored.requests("GET .*bravo") == 1


@pytest.mark.only("apt")
def test_apts_binary_cache_is_left_for_the_next_reader_to_rebuild(host):
    host.sh("apt-cache gencaches; test -s /var/cache/apt/pkgcache.bin")
    host.apply([state("alpha")])
    assert not host.exists("/var/cache/apt/pkgcache.bin")
    assert "Installed: 1.0-1" in host.sh("apt-cache policy alpha")
    assert host.exists("/var/cache/apt/pkgcache.bin")


@pytest.mark.only("apt")
@pytest.mark.long
def test_a_default_release_does_not_stop_the_first_refresh(host):
    host.have("sole")
    host.write("/etc/apt/apt.conf.d/zz", 'APT::Default-Release "main";')
    host.native("forget")
    host.converge([state("lone-virtual")], transactions=0)
