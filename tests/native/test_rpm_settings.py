"""Each key under `rpm` does what it does in a .repo file. The native command is the judge."""

import json
from pathlib import Path

import pytest

from containers.packages import Fixture
from tests.support.plans import new, state
from tests.support.vendors import published, rpm_settings, serve_https, visit

pytestmark = pytest.mark.only("dnf", "dnf5", "yum")
RECIPE = Path(__file__).read_text().partition("\n@pytest.fixture")[0]
FILE = "/etc/yum.repos.d/acme.repo"
NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups"
METADATA_ONLY = {"repo_gpgcheck": 1, "gpgcheck": 0}


def build(publisher):
    def unsigned(*names):
        return [(Fixture(name), None) for name in names]

    publisher.rpm("by-old", unsigned("first-one", "second-one"), "old")
    publisher.rpm("by-new", unsigned("first-one", "third-one"), "new")
    publisher.rpm("by-nobody", unsigned("first-one"))
    for name in ("old", "new"):
        publisher.export(f"keys/{name}.asc", name)
    publisher.add_subkey("old")
    publisher.export("keys/old-with-subkey.asc", "old")
    publisher.rpm("by-subkey", unsigned("first-one", "fourth-one"), "old")
    packages = [Fixture("first-one"), Fixture("first-one", "2.0-1"), Fixture("second-one")]
    publisher.rpm("signed", [(package, "new") for package in packages], "new")
    rival = Fixture("second-one", files={"/usr/share/rival": "yes"})
    publisher.rpm("rival", [(rival, "new")])
    publisher.certificate()


@pytest.fixture
def host(new_host):
    host = visit(new_host, published(build, RECIPE), trusting=False)
    host.root = host.serve(folder="/srv")
    return host


def acme(url, *keys, called="acme", **rpm):
    paths = [key if "/" in key else f"/srv/keys/{key}.asc" for key in keys]
    return {"id": called, "repository": {"rpm": {"baseurl": url, **rpm}, "key": paths}}


def publish(host, folder):
    host.sh(f"rm -rf /srv/live; cp -r /srv/{folder} /srv/live")
    return f"{host.root}/live"


def files(host):
    """Lists what a manager keeps, apart from its logs and the files of its open databases."""
    folders = "/etc /var/cache /var/lib/dnf /var/lib/yum /var/lib/pkgbatch/repositories"
    found = f"find {folders} -type f ! -name '*-shm' ! -name '*-wal' ! -path '*/rpmdb-indexes/*'"
    return set(host.run(f"{found} -exec md5sum {{}} +; rpm -qa gpg-pubkey").out.splitlines())


def check(host, states, prefix=""):
    host.write("/tmp/check.json", json.dumps({"states": states}))
    return host.run(f"{prefix} pkgbatch check --provider {host.provider} --plan /tmp/check.json")


def reads_it_unasked(host):
    """Tells whether the native command accepts what is published now, with no key to import."""
    options = "--assumeno --setopt=acme.skip_if_unavailable=0 --setopt=acme.metadata_expire=0"
    return host.run(f"{host.provider} {options} makecache").code == 0


def test_a_repository_that_signs_only_its_metadata_installs(host):
    url = publish(host, "by-old")
    before = files(host)
    wrong = host.apply([acme(url, "new", **METADATA_ONLY)])
    assert (wrong.reason("acme"), files(host) ^ before) == ("untrusted", set()), wrong

    states = [acme(url, "old", **METADATA_ONLY)]
    assert host.apply(states).report["ok"]
    assert reads_it_unasked(host)
    assert host.apply([*states, state("first-one")]).difference == {"first-one": new()}


@pytest.mark.long
def test_what_the_key_has_not_signed_is_refused_and_changes_nothing(host):
    before = files(host)
    edited = publish(host, "by-old")
    host.sh("echo >> /srv/live/repodata/repomd.xml")
    states = [
        acme(f"{host.root}/by-nobody", "old", called="missing", **METADATA_ONLY),
        acme("file:///srv/by-nobody", "old", called="local", **METADATA_ONLY),
        acme(edited, "old", called="edited", skip_if_unavailable=True, **METADATA_ONLY),
        acme(f"{host.root}/by-old", "old", called="packages", repo_gpgcheck=True),
        acme(f"{host.root}/no-signature", "old", called="absent", **METADATA_ONLY),
    ]
    outcome = host.apply(states)
    reasons = [outcome.reason(each["id"]) for each in states]
    assert (reasons, files(host)) == ([*["untrusted"] * 4, "repository"], before), outcome
    assert "gpgcheck: false" in outcome.comment("packages")


@pytest.mark.long
@pytest.mark.parametrize("is_local", [False, True], ids=["http", "file"])
def test_signed_metadata_vouches_for_each_package(host, is_local):
    url = publish(host, "by-old")
    source = acme("file:///srv/live" if is_local else url, "old", **METADATA_ONLY)
    # This is a sound package of the same name and version, so only the checksum tells.
    host.sh("cp /srv/rival/second-one*.rpm /srv/live")
    outcome = host.apply([source, state("second-one"), state("first-one")])
    assert (outcome.statuses["second-one"], outcome.difference) == ("failed", {"first-one": new()})


@pytest.mark.long
@pytest.mark.parametrize("user", ["", NOBODY], ids=["root", "nobody"])
def test_a_dry_run_imports_no_key_and_counts_no_host(host, user):
    host.write("/srv/mirrors", f"{host.root}/signed\n")
    rpm = {"mirrorlist": f"{host.root}/mirrors", "countme": True, "repo_gpgcheck": True}
    source = acme([], "new", called="a" * 100, **rpm)
    states = [source, state("first-one")]
    for _ in ("before it is set up", "afterwards"):
        before = files(host)
        rehearsal = host.apply(states, "--dry-run", prefix=user)
        assert rehearsal.changes("first-one") == {"first-one": new("2.0-1")}, rehearsal
        assert (rehearsal.report["warnings"], files(host)) == ([], before)
        assert host.apply([source, state("second-one")]).report["ok"]
    assert check(host, [source, state("second-one", ensure="latest")], user).code == 0
    assert host.run("pgrep -a gpg-agent").out == ""


@pytest.mark.long
def test_a_key_that_leaves_the_list_no_longer_vouches_for_the_metadata(host):
    url = publish(host, "by-old")
    host.converge([acme(url, "old", **METADATA_ONLY), state("first-one")])
    host.converge([acme(url, "old", "new", **METADATA_ONLY)], transactions=0)
    only_new = acme(url, "new", **METADATA_ONLY)
    assert host.apply([only_new]).reason("acme") == "untrusted"
    assert reads_it_unasked(host)

    publish(host, "by-new")
    assert reads_it_unasked(host)
    host.converge([only_new, state("third-one")])
    publish(host, "by-old")
    outcome = host.apply([only_new, state("second-one")])
    assert (outcome.reason("second-one"), outcome.difference) == ("repository", {}), outcome
    assert host.run(
        host.manager.command("install", "--setopt=acme.metadata_expire=0 second-one")
    ).code

    host.converge([{**only_new, "ensure": "removed"}], transactions=0)
    assert host.run("find /var -path '*acme*' -name 'pubring' -o -name 'gpgdir*'").out == ""


@pytest.mark.long
def test_a_new_subkey_reaches_the_keyring_of_the_metadata(host):
    url = publish(host, "by-old")
    host.converge([acme(url, "old", **METADATA_ONLY), state("first-one")])
    publish(host, "by-subkey")
    states = [acme(url, "old-with-subkey", **METADATA_ONLY), state("fourth-one")]
    assert host.converge(states).difference == {"fourth-one": new()}
    assert reads_it_unasked(host)


@pytest.mark.long
def test_its_certificates_serve_its_key_and_its_packages(host):
    root = serve_https(host, "--clients /srv/authority.pem")
    host.sh("cp /srv/authority.pem /srv/x86_64.pem")
    tls = {"sslcacert": "/srv/$basearch.pem", "sslclientcert": "/srv/authority.pem"}
    tls["sslclientkey"] = "/srv/tls.pem"

    def secured(key, called, *, fingerprint=False, **rpm):
        source = acme(f"{root}/signed", f"{root}/keys/{key}.asc", called=called, **{**tls, **rpm})
        if fingerprint:
            source["repository"]["fingerprint"] = host.sh(f"cat /srv/keys/{key}.fingerprint")
        return source

    states = [
        secured("old", "wrong", fingerprint=True),
        secured("new", "lost", sslcacert="/srv/lost.pem"),
        secured("new", "anonymous", fingerprint=True, sslclientcert=None, sslclientkey=None),
        secured("new", "careless", fingerprint=True, sslcacert=None, sslverify=0),
    ]
    outcome = host.apply(states, "--dry-run")
    reasons = [outcome.reason(each["id"]) for each in states]
    assert reasons == ["untrusted", "download", "download", None], outcome
    assert "sslcacert /srv/lost.pem" in outcome.comment("lost")

    outcome = host.converge([secured("new", "acme"), state("second-one")])
    assert (outcome.difference, outcome.report["warnings"]) == ({"second-one": new()}, [])


@pytest.mark.long
def test_an_excluded_package_moves_only_for_a_state_that_allows_it(host):
    source = acme(f"{host.root}/signed", "new", exclude="first-*, other")
    refused = host.apply([source, state("first-one")])
    assert refused.reason("first-one") == "excluded"
    pinned = state("first-one", "first-one=1.0-1", allow_excluded=True)
    assert host.converge([source, pinned]).difference == {"first-one": new()}
    assert host.apply([source, state("first-one", ensure="latest")]).difference == {}
    host.native("upgrade", "'*-one'")
    assert host.installed()["first-one"] == "1.0-1"
    latest = state("first-one", ensure="latest", allow_excluded=True)
    assert host.converge([source, latest]).difference == {"first-one": ("1.0-1", "2.0-1")}


@pytest.mark.long
def test_a_lock_is_made_before_the_repository_is_there(host):
    source = acme(f"{host.root}/by-old", "old", exclude="first-*", **METADATA_ONLY)
    states = [source, state("first-one", allow_excluded=True, require=["acme"])]
    host.write("/tmp/plan.json", json.dumps({"states": states}))
    before = files(host)
    done = host.pkgbatch("lock", "--plan", "/tmp/plan.json", "--output", "/tmp/plan.lock")
    assert (done.code, files(host)) == (0, before), done
    outcome = host.converge(states, "--locked", "/tmp/plan.lock")
    assert outcome.difference == {"first-one": new()}


@pytest.mark.long
def test_includepkgs_and_cost_decide_where_a_package_comes_from(host):
    states = [
        acme(f"{host.root}/signed", "new", includepkgs=["second-*"]),
        acme(f"{host.root}/rival", "new", called="rival", cost=500),
    ]
    outcome = host.apply([*states, state("first-one"), state("second-one")])
    assert (outcome.reason("first-one"), host.exists("/usr/share/rival")) == ("excluded", True)


@pytest.mark.long
@pytest.mark.parametrize("skip", [True, False])
def test_skip_if_unavailable_decides_once_the_repository_is_set_up(host, skip):
    states = [
        acme(publish(host, "rival"), "new", name="Ácme; 100% [x]", skip_if_unavailable=skip),
        acme(f"{host.root}/signed", "new", called="twin", name="Ácme; 100% [x]"),
    ]
    assert host.apply(states).report["ok"]
    assert rpm_settings(host, "acme")["name"] == "Ácme; 100% [x]"
    host.sh("rm -r /srv/live")
    outcome = host.apply([*states, state("first-one")])
    assert outcome.reason("first-one") == (None if skip else "repository"), outcome
    (warning,) = outcome.report["warnings"]
    assert ("acme" in warning, "404" in warning) == (True, True)
    assert (host.run(host.manager.command("install", "second-one")).code == 0) == skip


@pytest.mark.long
def test_a_setting_that_was_added_by_hand_is_named_and_kept_in_a_copy(host):
    source = acme(f"{host.root}/signed", "new", metadata_expire="6h")
    host.converge([source], transactions=0)
    host.sh(f"echo 'exclude = first-one' >> {FILE}")
    done = check(host, [source])
    assert (done.code, "had exclude" in done.out + done.err) == (4, True), done
    host.converge([source], transactions=0)
    assert ("exclude" in host.sh(f"cat {FILE}"), "exclude" in host.sh(f"cat {FILE}.*.bak")) == (
        False,
        True,
    )
    assert (check(host, [source]).code, rpm_settings(host, "acme")["metadata_expire"]) == (
        0,
        "21600",
    )


@pytest.mark.only("dnf5")
def test_an_override_that_contradicts_the_state_fails_it(host):
    states = [acme(publish(host, "signed"), "new")]
    assert host.apply(states).report["ok"]
    folder = "/etc/dnf/repos.override.d"
    host.sh(f"mkdir -p {folder}")
    for text, fits in [
        ("[acme]\nenabled=0", False),
        ("[ac*]\npkg_gpgcheck = False", False),
        ("[*]\nmirrorlist=file:///nowhere", False),
        ("[acme]\nenabled=true\ntimeout=5\n[other]\nenabled=0", True),
    ]:
        host.write(f"{folder}/99-config_manager.repo", text + "\n")
        in_force = rpm_settings(host, "acme")
        is_as_planned = in_force["enabled"] == in_force["pkg_gpgcheck"] == "1"
        assert (is_as_planned and not in_force.get("mirrorlist")) == fits
        outcome = host.apply(states)
        assert outcome.reason("acme") == (None if fits else "repository")
        assert fits or "99-config_manager.repo" in outcome.comment("acme")
