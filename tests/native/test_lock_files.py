"""`lock`, `--locked`, `check` and `export`. The repository `friday` is `monday`, some days on."""

import json

import pytest

from containers.images import ROOT
from containers.packages import Fixture
from tests.support.plans import new, pin, state, step

LOCK = "/tmp/plan.lock"
LOCKED = ("--locked", LOCK)
OWN = [
    *(Fixture("copied", repo=repo, files={"/usr/share/copy": repo * 99}) for repo in ("aa", "zed")),
    Fixture("needs-copied", repo="aa", requires="copied"),
    Fixture("outer", repo="aa", requires="middle"),
    Fixture("middle", repo="aa", requires="libx >= 2"),
    *(Fixture("back", version, repo="aa") for version in ("2.0-1", "1:1.0-1")),
    *(Fixture("paired-lib", version, repo="pairs") for version in ("1.0-1", "2.0-1")),
    *(
        Fixture("paired-tool", version, repo="pairs", requires=f"paired-lib = {version}")
        for version in ("1.0-1", "2.0-1")
    ),
]


def publish(host, *repos, instead=""):
    host.sh(f"rm -f /etc/yum.repos.d/{instead}.repo /etc/apt/sources.list.d/{instead}.list")
    host.sh("\n".join([*map(host.manager.add_repository, repos), host.manager.command("refresh")]))
    return host


def try_to_lock(host, states, *flags):
    host.write("/tmp/plan.json", json.dumps({"states": states}))
    return host.pkgbatch("lock", "--plan", "/tmp/plan.json", "--output", LOCK, *flags)


def lock(host, states, *flags):
    before = host.snapshot()
    done = try_to_lock(host, states, *flags)
    assert (done.code, host.snapshot()) == (0, before), done
    return {name: package["version"] for name, package in entries(host).items()}


def entries(host):
    return {package["name"]: package for package in json.loads(host.sh(f"cat {LOCK}"))["packages"]}


def refusal_to_lock(host, states, *flags):
    before = host.sh(f"cat {LOCK}")
    done = try_to_lock(host, states, *flags)
    assert (done.code, host.sh(f"cat {LOCK}")) == (1, before), done
    return done.err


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


def test_an_old_lock_takes_a_fix_away_only_if_it_is_allowed_to(host):
    states = [state("mon-app")]
    lock(publish(host, "monday"), states)
    host.sh(f"cp {LOCK} /tmp/old.lock")
    old = ("--locked", "/tmp/old.lock")
    host.have("mon-app")
    assert check(host, states, *old).code == 0
    assert publish(host, "friday").apply([state("mon-lib", ensure="latest", mark="keep")]).code == 0

    assert (check(host, states).code, check(host, states, *old).code) == (0, 1)
    outcome = host.apply(states, *old)
    assert (outcome.reason("mon-app"), outcome.difference) == ("drift", {})
    assert lock(host, states) == {"mon-app": "1.0-1", "mon-lib": "2.0-1"}
    assert host.apply(states, *LOCKED).statuses == {"mon-app": "unchanged"}

    outcome = host.apply(states, *old, "--allow-downgrades")
    assert outcome.difference == outcome.dependencies("mon-app") == {"mon-lib": ("2.0-1", "1.0-1")}
    assert outcome.states["mon-app"]["downgraded"] == ["mon-lib"]
    assert "mon-lib" in host.automatic()


@pytest.mark.long
def test_what_the_plan_pins_goes_back_and_an_epoch_is_no_downgrade(new_host):
    host = new_host(fixtures=OWN).subscribe("aa")
    states = [state("app"), state("libx", "libx=1.0-1", require="app"), state("back")]
    host.have("libx=1.0-1")
    assert lock(host, states) == {"app": "1.0-1", "libx": "1.0-1", "back": "1:1.0-1"}
    host.have("libx=2.0-1", "back=2.0-1")
    outcome = host.apply(states, *LOCKED)
    assert (outcome.code, outcome.difference["libx"]) == (0, ("2.0-1", "1.0-1")), outcome
    assert outcome.difference["back"] == ("2.0-1", "1:1.0-1")


@pytest.mark.long
def test_a_version_that_has_left_the_archive_is_not_locked(host):
    family, states = host.manager.family, [state("mon-dropped")]
    host.sh(f"mkdir -p /srv/{family}; cp -r /fixtures/{family}/monday /srv/{family}/day")
    host.subscribe("day", root=host.serve(folder="/srv")).have("mon-dropped")
    lock(host, states)
    # The host's own metadata still lists the old version.
    host.sh(f"rm -r /srv/{family}/day; cp -r /fixtures/{family}/friday /srv/{family}/day")
    host.sh("find /srv -type f -exec touch -d '1 minute' {} +")
    assert "no repository has mon-dropped 1.0-1" in (message := refusal_to_lock(host, states))
    assert "--upgrade" in message
    assert lock(host, states, "--upgrade") == {"mon-dropped": "2.0-1"}


@pytest.mark.long
def test_a_repository_that_is_down_drops_no_pin(host):
    states = [state("mon-app")]
    lock(publish(host, "monday"), states)
    publish(host, "friday").sh(host.manager.add_repository("monday", "http://127.0.0.1:9"))
    assert "127.0.0.1:9" in refusal_to_lock(host, states)


@pytest.mark.long
def test_a_pin_deep_down_is_dropped_and_no_other(new_host):
    host = new_host(fixtures=OWN).subscribe("aa")
    lock(host, [state("libx", "libx=1.0-1"), state("multi", "multi=1.0-1"), state("app")])
    host.sh(f"""sed -i 's/"multi 1.0-1"/"multi"/' {LOCK}""")
    versions = lock(host, [state("multi"), state("app"), state("outer")])
    assert (versions["libx"], versions["multi"]) == ("2.0-1", "1.0-1")


@pytest.mark.parametrize("installed", [False, pytest.param(True, marks=pytest.mark.long)])
def test_of_two_copies_of_a_build_the_lock_has_the_one_that_the_manager_takes(new_host, installed):
    host, states = new_host(fixtures=OWN), [state("needs-copied"), state("copied")]
    host.subscribe("aa", "zed")
    if host.apt:
        host.write("/etc/apt/preferences", "Package: *\nPin: release a=zed\nPin-Priority: 600\n")
    else:
        host.sh("echo cost=10 >> /etc/yum.repos.d/zed.repo")
    if installed:
        host.have("needs-copied")
        assert host.sh("cat /usr/share/copy").startswith("zed")
    lock(host, states)
    digest = host.sh(f"sha256sum /own/{host.manager.family}/zed/copied*").split()[0]
    assert entries(host)["copied"]["checksum"] == f"sha256:{digest}"
    if installed:  # This host now leans the other way, and still gets the lock's file.
        host.native("remove", "needs-copied", "copied")
        host.sh("rm -f /etc/apt/preferences; sed -i s/=10/=9000/ /etc/yum.repos.d/zed.repo || true")
    outcome = host.apply(states, *LOCKED)
    if installed and host.provider == "yum":  # yum hides the copy of the costlier repository.
        assert (outcome.reason("copied"), outcome.difference) == ("drift", {})
        assert "has the checksum" in outcome.comment("copied")
        return
    assert outcome.code == 0, outcome
    assert host.sh("cat /usr/share/copy").startswith("zed")


@pytest.mark.long
def test_what_is_installed_from_a_repository_on_request_or_excluded_since_is_locked(new_host):
    staging, states = new_host(), [state("ported1", from_repo="backports"), state("alpha")]
    assert staging.apply(states).code == 0
    if not staging.apt:
        staging.sh("echo exclude=alpha >> /etc/yum.repos.d/main.repo")
    assert lock(staging, states) == {"ported1": "2.0-1", "alpha": "1.0-1"}
    outcome = with_lock_of(staging, new_host()).apply(states, *LOCKED)
    assert outcome.difference == {"ported1": new("2.0-1"), "alpha": new()}


QUERY_SERVER = """
from http.server import HTTPServer, SimpleHTTPRequestHandler
class Handler(SimpleHTTPRequestHandler):
    def translate_path(self, path):
        return "/tmp/served-" + path.rpartition("=")[2]
server = HTTPServer(("127.0.0.1", 8099), Handler)
open("/tmp/serving", "w").close()
server.serve_forever()
"""


@pytest.mark.long
def test_urls_that_differ_only_in_their_query_both_install(host):
    states = []
    for name, path in (("loose", host.file("loose")), ("multi", host.file("multi", "1.1-1"))):
        digest = host.sh(f"cp {path} /tmp/served-{name}; sha256sum {path}").split()[0]
        url = f"http://127.0.0.1:8099/get?token=swordfish&name={name}"
        states.append(state(name, {"url": url, "sha256": digest}))
    host.write("/tmp/server.py", QUERY_SERVER)
    host.sh("/opt/pkgbatch/bin/python /tmp/server.py >/dev/null 2>&1 &")
    host.wait_until("[ -e /tmp/serving ]")
    lock(host, states)
    first = host.sh(f"cat {LOCK}")
    assert host.converge(states, *LOCKED).difference == {"loose": new(), "multi": new("1.1-1")}
    lock(host, states)
    assert (host.sh(f"cat {LOCK}"), "swordfish" in first) == (first, False)


@pytest.mark.long
def test_an_edited_lock_gives_no_false_success(host):
    states = [state("multi", pin("multi", ">=1.2")), state("alpha"), state("lone-virtual")]
    states += [state("bravo"), state("api", pin("api", ">=5"))]
    lock(host, states)
    written = json.loads(host.sh(f"cat {LOCK}"))
    written["requests"].update({"alpha": [], "lone-virtual": ["bravo"]})
    next(p for p in written["packages"] if p["name"] == "multi")["version"] = "1.0-1"
    host.write(LOCK, json.dumps(written))
    host.have("multi=1.0-1", "bravo")
    assert check(host, states, *LOCKED).code == 1
    outcome = host.apply(states, *LOCKED)
    assert [outcome.reason(name) for name in outcome.states] == [*["drift"] * 3, None, None]
    assert outcome.difference == {"api-new": new()}


@pytest.mark.long
def test_a_lock_of_the_last_release_still_installs(host):
    """The fixtures are built anew on each machine, so only their checksums are put in."""
    text = (ROOT / f"tests/data/released-{host.manager.family}.lock").read_text()
    written = json.loads(text)
    states = [state("app"), state("multi", pin("multi", "<2"))]
    lock(host, states)
    states.append(state("loose"))  # It was installed by hand, and locked without a checksum.
    host.native("install", host.file("loose"))
    current = json.loads(host.sh(f"cat {LOCK}"))
    text = text.replace(written["system"], current["system"])
    for old in written["packages"]:
        if old["checksum"]:
            text = text.replace(old["checksum"], entries(host)[old["name"]]["checksum"])
    host.write(LOCK, text)
    outcome = host.apply(states, *LOCKED)
    assert outcome.difference == {"app": new(), "libx": new("2.0-1"), "multi": new("1.10-1")}
    assert outcome.code == 0
    assert "no repository has loose" in refusal_to_lock(host, states)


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


def test_an_upgraded_lock_has_what_must_move_with_its_packages(new_host):
    host = new_host(fixtures=OWN).subscribe("pairs")
    host.have("paired-lib=1.0-1", "paired-tool=1.0-1", "libx=1.0-1")
    states = [state("paired-lib")]
    assert lock(host, states, "--upgrade") == {"paired-lib": "2.0-1", "paired-tool": "2.0-1"}
    host.converge(states, *LOCKED)
    assert (host.installed()["paired-tool"], host.installed()["libx"]) == ("2.0-1", "1.0-1")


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


@pytest.mark.long
def test_an_upgrade_under_a_lock_names_what_it_leaves_behind(host):
    states = [{"id": "patch", "upgrade": "all"}]
    host.have("multi=1.0-1")
    assert lock(host, states)["multi"] == "2.0-1"
    outcome = host.apply([{**states[0], "exclude": ["mul*"]}], *LOCKED)
    assert (outcome.difference, "multi (excluded)" in outcome.comment("patch")) == ({}, True)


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
    assert lock(host, [state("bravo")], "--ignore-repository", "dead") == {"bravo": "1.0-1"}
    assert host.apply([state("bravo")], "--ignore-repository", "dead").code == 0


def test_an_export_gives_a_fresh_host_the_same_wanted_packages(new_host):
    first, fresh = new_host(), new_host()
    first.have("app", "gx++", "389", "sociable1")
    if not first.lacks_holds():
        assert first.apply([state("libx", "libx=1.0-1", hold=True, mark="auto")]).report["ok"]
    exported = json.loads(first.pkgbatch("export").out)
    assert first.apply(exported).report["changed"] is False
    assert fresh.apply(exported).report["ok"]
    assert fresh.snapshot() == first.snapshot()
