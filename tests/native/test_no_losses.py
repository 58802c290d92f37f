"""Files that are not pkgbatch's own stay, and those that it makes have chosen modes."""

import json

import pytest

from containers.packages import Fixture
from tests.support.plans import state

WIPE = {"preun": "rm -rf /srv/data", "postun": "rm -rf /srv/data"}
FIXTURES = [
    Fixture("base", repo="risky", scripts={"pre": "[ -e /tmp/mended ]"}),
    Fixture("server", repo="risky", requires="base", scripts=WIPE),
    Fixture("store", repo="risky", scripts={"post": "[ -e /tmp/mended ]", **WIPE}),
    *(Fixture(name, repo="risky", files={"/usr/share/x": name}, scripts=WIPE) for name in "ab"),
]


@pytest.fixture
def risky(new_host):
    host = new_host(fixtures=FIXTURES).subscribe("risky")
    host.write("/srv/data/old", "precious")
    return host


def test_clean_up_runs_no_removal_script(risky):
    guilty = "store" if risky.apt else "server"
    outcome = risky.apply([state(guilty), state("alpha")], balanced=False)
    assert outcome.statuses == {guilty: "failed", "alpha": "changed"}
    assert risky.exists("/srv/data/old")
    if risky.apt:
        assert risky.sh("dpkg-query -W -f '${Status}' store") == "install ok half-configured"
        assert "run the plan again, or run `apt-get remove store`" in outcome.comment("store")
    risky.sh("touch /tmp/mended")
    assert risky.apply([state(guilty)], balanced=False).statuses == {guilty: "changed"}
    assert guilty in risky.installed()


@pytest.mark.long
@pytest.mark.only("apt")
@pytest.mark.parametrize("order", ["ab", "ba"])
def test_a_package_that_cannot_be_taken_back_wins_a_clash(risky, order):
    outcome = risky.apply([state(name) for name in order])
    winner = risky.sh("cat /usr/share/x")
    assert outcome.statuses == {name: "changed" if name == winner else "failed" for name in order}
    assert (risky.exists("/srv/data/old"), risky.sh("dpkg --audit")) == (True, "")


@pytest.mark.only("apt")
@pytest.mark.parametrize("keep", ["false", pytest.param("true", marks=pytest.mark.long)])
def test_downloads_are_kept_only_if_the_host_says_so(host, keep):
    host.sh(host.manager.add_repository("main", host.serve()))
    host.write("/etc/apt/apt.conf.d/zz", f'APT::Keep-Downloaded-Packages "{keep}";')
    host.sh("apt-get update; apt-get install --download-only -y charlie")
    states = [state("alpha"), state("charlie"), state("bravo", batch=False)]
    assert host.apply(states).report["ok"]
    cached = host.sh("cd /var/cache/apt/archives; ls *.deb | cut -d_ -f1").split()
    assert cached == (["alpha", "bravo", "charlie"] if keep == "true" else ["charlie"])


@pytest.mark.only("apt")
def test_output_goes_through_devices_and_never_costs_the_old_file(new_host):
    host = new_host(options=["--tmpfs=/small:size=16k"])
    run = host.command([state("alpha")])
    lock = "pkgbatch lock --refresh never --plan /tmp/plan.json --output"
    host.sh(f"mknod /tmp/pipe p; cat /tmp/pipe > /tmp/piped & {lock} /tmp/pipe; wait")
    host.sh(f"{lock} /dev/null; [ -c /dev/null ]; [ -p /tmp/pipe ]")
    assert json.loads(host.sh("cat /tmp/piped")) == json.loads(host.sh(f"{lock} /dev/stdout"))

    before = host.sh("md5sum /tmp/plan.json /tmp/piped")
    for name in ("/tmp/plan.json", "/tmp/piped"):
        done = host.run(f"{run} --locked /tmp/piped --report {name}")
        assert (done.code, "this run reads it" in done.err) == (2, True), done
    assert host.sh("md5sum /tmp/plan.json /tmp/piped") == before
    assert "alpha" not in host.installed()

    host.sh(f"echo earlier > /tmp/log; {run} --dry-run --report /dev/stdout >> /tmp/log")
    log = host.sh("cat /tmp/log")
    assert (log.startswith("earlier\n{"), log.count('"dry_run": true')) == (True, 2)

    host.sh("echo old > /small/host.json; cat /dev/zero > /small/filler || true")
    done = host.pkgbatch("export", "--output", "/small/host.json")
    assert (done.code, "No space left" in done.err) == (2, True)
    assert host.sh("cat /small/host.json; ls -A /small").split() == ["old", "filler", "host.json"]


@pytest.mark.long
def test_no_mode_depends_on_the_umask(new_host):
    source = {
        "apt": {"uris": "file:///fixtures/apt/extra", "suites": "./", "priority": 600},
        "rpm": {"baseurl": "file:///fixtures/rpm/extra"},
        "key": "/fixtures/key.asc",
    }
    states = [
        {"id": "acme", "repository": source},
        state("extra-one", require=["acme"], start_services=False),
    ]

    def modes(umask):
        host = new_host()
        options = f"--provider {host.provider} --output"
        host.sh(f"""
            rm -rf /etc/apt/keyrings /etc/apt/preferences.d /etc/pki/rpm-gpg; umask {umask}
            {host.command(states, "--report", "/srv/report")}
            pkgbatch lock --plan /tmp/plan.json {options} /srv/lock
            pkgbatch export {options} /srv/export""")
        places = "/etc /srv /var/lib/pkgbatch /var/cache/pkgbatch /usr/share/fixtures"
        return set(host.run(f"find {places} ! -type l -printf '%m %p\\n'").out.splitlines())

    loose = modes("000")
    assert loose == modes("077")
    assert loose >= {"644 /srv/report", "644 /srv/lock", "644 /srv/export", "755 /var/lib/pkgbatch"}
