"""`lock`, `--locked`, `check` and `export`. The repository `friday` is `monday`, some days on."""

import json

import pytest

from tests.support.plans import new, pin, state, step

LOCK = "/tmp/plan.lock"
LOCKED = ("--locked", LOCK)


def publish(host, *repos, instead=""):
    host.sh(f"rm -f /etc/yum.repos.d/{instead}.repo /etc/apt/sources.list.d/{instead}.list")
    host.sh("\n".join([*map(host.manager.add_repository, repos), host.manager.command("refresh")]))
    return host


def lock(host, states, *flags):
    host.write("/tmp/plan.json", json.dumps({"states": states}))
    before = host.snapshot()
    done = host.pkgbatch("lock", "--plan", "/tmp/plan.json", "--output", LOCK, *flags)
    assert (done.code, host.snapshot()) == (0, before), done
    return {p["name"]: p["version"] for p in json.loads(host.sh(f"cat {LOCK}"))["packages"]}


def with_lock_of(first, second):
    second.write(LOCK, first.sh(f"cat {LOCK}"))
    return second


def check(host, states, *flags, user="root"):
    host.write("/tmp/plan.json", json.dumps({"states": states}))
    command = f"pkgbatch check --provider {host.provider} --plan /tmp/plan.json {' '.join(flags)}"
    return host.run(f"setpriv --reuid={user} --clear-groups --regid=65534 {command}")


def test_a_second_host_gets_the_same_builds_though_newer_ones_exist(new_host):
    staging = publish(new_host(), "monday")
    staging.have("libx=1.0-1")  # an installed dependency is locked as it is
    states = [state("mon-app", ensure="latest"), state("app"), state("file", staging.file("loose"))]
    versions = lock(staging, states)
    assert versions == dict.fromkeys(("mon-app", "mon-lib", "app", "libx", "loose"), "1.0-1")

    production = with_lock_of(staging, publish(new_host(), "monday", "friday"))
    production.converge(states, *LOCKED)
    assert versions.items() <= production.installed().items()
    assert production.automatic() & versions.keys() == {"mon-lib", "libx"}
    assert not production.exists("/usr/share/fixtures/mon-new*")


def test_a_dependency_that_has_drifted_goes_back_and_keeps_its_mark(host):
    states = [state("mon-app")]
    lock(publish(host, "monday"), states)
    host.have("mon-app")
    assert check(host, states, *LOCKED).code == 0
    publish(host, "friday").converge([state("mon-lib", ensure="latest", mark="keep")])
    assert (check(host, states).code, check(host, states, *LOCKED).code) == (0, 4)
    outcome = host.converge(states, *LOCKED)
    assert outcome.dependencies("mon-app") == {"mon-lib": ("2.0-1", "1.0-1")}
    assert outcome.states["mon-app"]["downgraded"] == ["mon-lib"]
    assert "mon-lib" in host.automatic()


@pytest.mark.only("apt", "dnf", "dnf5")
def test_drift_fails_only_the_states_that_need_the_package(host):
    states = [state("mon-swapped"), state("mon-dropped"), state("app"), state("sociable1")]
    states.append(state("alpha"))
    lock(publish(host, "monday"), states)
    written = json.loads(host.sh(f"cat {LOCK}"))
    written["packages"] = [p for p in written["packages"] if p["name"] not in ("libx", "friend1")]
    host.write(LOCK, json.dumps(written))
    publish(host, "friday", instead="monday")
    assert check(host, states, *LOCKED).code == 1
    outcome = host.apply(states, *LOCKED)
    assert [outcome.reason(name) for name in outcome.states] == [*["drift"] * 3, None, None]
    assert outcome.difference == {"sociable1": new(), "alpha": new()}
    assert "has the checksum" in outcome.comment("mon-swapped")
    assert "it needs libx 2.0-1, and the lock does not have it" in outcome.comment("app")


@pytest.mark.only("apt")
def test_the_bytes_in_the_cache_are_checked_though_apt_would_trust_them(host):
    host.sh(host.manager.add_repository("monday", host.serve()))
    states = [state("mon-lib"), state("alpha")]
    lock(host, states)
    size = f"$(stat -c %s {host.file('mon-lib', repo='monday')})"
    host.sh(f"head -c {size} /dev/zero > /var/cache/apt/archives/mon-lib_1.0-1_all.deb")
    outcome = host.apply(states, *LOCKED)
    assert (outcome.reason("mon-lib"), outcome.difference) == ("drift", {"alpha": new()})


@pytest.mark.only("apt")
def test_a_lock_does_not_override_a_negative_pin(host):
    lock(host, [state("app")])
    host.write("/etc/apt/preferences", "Package: libx\nPin: version 2*\nPin-Priority: -1\n")
    assert host.apply([state("app")], *LOCKED).reason("app") == "excluded"


def test_a_lock_covers_a_new_repository_a_url_and_a_file(host):
    root, copy = host.serve(), f"/tmp/multi{host.file('multi')[-4:]}"
    host.sh(f"cp {host.file('multi', '1.1-1')} {copy}")
    source = {"apt": {"uris": f"{root}/apt/monday", "suites": "./"}, "key": "/fixtures/key.asc"}
    download = {
        "url": root + host.file("loose").removeprefix("/fixtures"),
        "sha256": host.sh(f"sha256sum {host.file('loose')}").split()[0],
    }
    states = [
        {"id": "acme", "repository": {**source, "rpm": {"baseurl": f"{root}/rpm/monday"}}},
        *(state("mon-app", require="acme"), state("url", download), state("file", copy)),
        state("alpha", onchanges="url", unless="true"),
    ]
    assert lock(host, states).keys() == {"mon-app", "mon-lib", "loose", "multi", "alpha"}
    host.sh(f"cp {host.file('multi', '1.2-1', 'main')} {copy}")
    outcome = host.apply(states, *LOCKED)
    assert (outcome.reason("file"), sorted(outcome.difference)) == (
        "drift",
        ["loose", "mon-app", "mon-lib"],
    )


def test_locking_again_keeps_what_still_fits(host):
    states = [state("mon-app"), state("mon-dropped"), state("libx", pin("libx", "1.0"))]
    first = lock(publish(host, "monday"), states)
    text = host.sh(f"cat {LOCK}")
    publish(host, "friday")
    assert (lock(host, states), host.sh(f"cat {LOCK}")) == (first, text)
    states[2:] = [state("needs-new")]
    assert lock(host, states) == {**first, "libx": "2.0-1", "needs-new": "1.0-1"}
    host.have("mon-app=1.0-1", "mon-lib=1.0-1")
    upgraded = lock(host, states, "--upgrade")
    assert [upgraded[name] for name in ("mon-app", "mon-lib", "mon-dropped")] == ["2.0-1"] * 3


def test_an_upgrade_goes_as_far_as_the_lock(new_host):
    staging, production = new_host(), new_host()
    staging.have("multi=1.2-1")
    production.have("multi=1.0-1", "libx=1.0-1")
    states = [{"id": "patch", "upgrade": "all", "exclude": ["multi"]}]
    lock(staging, states)
    outcome = with_lock_of(staging, production).converge(
        [{"id": "patch", "upgrade": "all"}], *LOCKED
    )
    assert outcome.difference == {"multi": ("1.0-1", "1.2-1")}


def test_a_lock_for_other_packages_or_another_system_is_refused(host):
    lock(host, [state("alpha")])
    assert "only the plan has 'bravo'" in host.refuse([state("alpha"), state("bravo")], *LOCKED)
    host.sh(f"sed -i s/x86_64/aarch64/ {LOCK}")
    assert f"{LOCK}: the lock is for" in host.refuse([state("alpha")], *LOCKED)
    host.write("/tmp/plan.json", json.dumps({"states": [state("nowhere")]}))
    done = host.pkgbatch("lock", "--plan", "/tmp/plan.json", "--output", "/tmp/other")
    assert (done.code, "nowhere" in done.err, host.exists("/tmp/other")) == (1, True, False)


def test_check_tells_converged_drifted_and_failing_apart_without_root(host):
    host.have("alpha")
    converged = check(host, [state("alpha")], "--quiet", user="65534")
    assert tuple(converged) == (0, "", "")
    assert check(host, [state("alpha"), state("bravo")], user="65534").code == 4
    hopeful = [step("add", refresh=True), state("nowhere", require="add")]
    assert (host.apply(hopeful, "--dry-run").code, check(host, hopeful).code) == (0, 1)
    host.sh(host.manager.add_repository("dead"))
    assert host.apply([state("bravo")], "--strict").reason("bravo") == "repository"
    assert host.apply([state("bravo")]).code == 0


def test_an_export_gives_a_fresh_host_the_same_wanted_packages(new_host):
    first, fresh = new_host(), new_host()
    first.have("app", "g++", "389", "sociable1")
    if not first.lacks_holds():
        assert first.apply([state("libx", "libx=1.0-1", hold=True, mark="auto")]).report["ok"]
    exported = json.loads(first.pkgbatch("export").out)
    assert first.apply(exported).report["changed"] is False
    assert fresh.apply(exported).report["ok"]
    assert fresh.snapshot() == first.snapshot()
