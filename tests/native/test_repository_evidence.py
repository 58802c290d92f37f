"""Pins, keys and `from_repo` select one source and no other, as the manager itself shows."""

import json
from pathlib import Path

import pytest

from containers.packages import Fixture, build_deb, build_rpm
from tests.support.plans import new, state
from tests.support.vendors import (
    Archive,
    priorities,
    published,
    require_working_apt,
    serve_https,
    visit,
)

RECIPE = Path(__file__).read_text().partition("\n@pytest.fixture")[0]
RELEASED = Path(__file__).parents[1] / "data" / "repositories-d920873"
DEBIAN = {"Origin": "Debian", "Label": "Debian", "Suite": "oldstable", "Codename": "bookworm"}
APTLY = {"Origin": ". stable", "Label": ". stable", "Suite": "stable", "Codename": "stable"}
UBUNTU = {"Origin": "Ubuntu", "Label": "Ubuntu", "Codename": "noble"}
SOURCES = "/etc/apt/sources.list.d"
ADDS = "deb [signed-by=/usr/share/keyrings/%s] file:/srv/adding stable main"


def adder(name, keyring):
    script = f"cp /srv/keys/{keyring} /usr/share/keyrings; "
    script += f"echo '{ADDS % keyring}' > {SOURCES}/adder.list"
    return Fixture(name, scripts={"post": script})


def rewriter(path, text):
    return Fixture("rewriter", scripts={"post": f"printf '{text}' > {path}"})


def build(publisher):
    def tool(version, component="main", **more):
        return Fixture("tool", version, repo=component, **more)

    theirs = "Types: deb\\nURIs: file:/srv/apt/plain\\nSuites: ./\\nTrusted: yes\\n"
    needy = tool("1.0-1", requires="lib")
    for archive in [
        Archive("debian", "bookworm", DEBIAN, [tool("2.0-1"), Fixture("extra", repo="contrib")]),
        Archive("bare", "bookworm", {"Codename": "bookworm"}, [tool("1.0-1")]),
        Archive("twin-a", "stable", APTLY, [needy, Fixture("lib")]),
        Archive("twin-b", "stable", APTLY, [tool("3.0-1"), Fixture("only-b")]),
        Archive("ubuntu", "noble", {**UBUNTU, "Suite": "noble"}, [tool("2.0-1")]),
        Archive("ubuntu", "noble-updates", {**UBUNTU, "Suite": "noble-updates"}, [tool("1.5-1")]),
        Archive("double-a", "./", {}, [Fixture("double", files={"/usr/share/whose": "a"})]),
        Archive("double-b", "./", {}, [Fixture("double", files={"/usr/share/whose": "b"})]),
        Archive("nameless", "./", {}, [tool("0.5-1")]),
        Archive(
            "adding",
            "stable",
            {"Origin": "Adding", "Suite": "stable"},
            [adder("adder", "one.gpg"), adder("stranger", "both.gpg")],
        ),
        Archive("apt/plain", "./", {}, [rewriter(f"{SOURCES}/acme.sources", theirs)]),
    ]:
        publisher.apt(archive)
    publisher.rpm("rpm/plain", [(rewriter("/etc/yum.repos.d/acme.repo", "[acme]\\n"), "one")])
    publisher.export("keys/one.gpg", "one", armour=False)
    publisher.export("keys/both.gpg", "one", "two", armour=False)
    for name in ("one", "two"):
        publisher.export(f"keys/{name}.asc", name)
    build_changing_keys(publisher)
    build_files(publisher)
    publisher.certificate()


def build_changing_keys(publisher):
    """The repository `changing` is signed by a subkey that only later copies of its key have."""
    fingerprint = publisher.key("changing", expiry="1d")
    publisher.export("keys/expired.asc", "changing")
    publisher.gpg("--quick-set-expire", fingerprint, "never")
    publisher.export("keys/extended.asc", "changing")
    publisher.apt(Archive("apt/early", "./", {}, [Fixture("early")], "changing"))
    publisher.rpm("rpm/early", [(Fixture("early"), "changing")])
    publisher.add_subkey("changing")
    publisher.export("keys/subkey.asc", "changing")
    publisher.apt(Archive("apt/changing", "./", {}, [Fixture("later-one")], "changing"))
    publisher.rpm("rpm/changing", [(Fixture("later-one"), "changing")])
    publisher.revoke_subkey("changing")
    publisher.export("keys/revoked-subkey.asc", "changing")
    publisher.revoke("changing")
    publisher.export("keys/revoked.asc", "changing")
    small = [(Fixture(f"small{number}"), "one") for number in range(4)]
    publisher.rpm("rpm/rotated", [*small, (Fixture("large", files={"/usr/share/l": 9000}), "two")])


def build_files(publisher):
    for name in ("first", "second", "failing"):
        scripts = {"pre": "exit 1"} if name == "failing" else {}
        package = Fixture("built", files={"/usr/share/built": name}, scripts=scripts)
        folder = publisher.write(f"files/{name}/README", "").parent
        build_deb(package, folder).rename(folder / "apt")
        build_rpm(package, folder).rename(folder / "rpm")
    folder = publisher.write("files/breaking/README", "").parent
    script = f"echo 'deb nonsense' > {SOURCES}/x.list; echo nonsense > /etc/yum.repos.d/x.repo"
    for build_one, name in ((build_deb, "x.deb"), (build_rpm, "x.rpm")):
        build_one(Fixture("breaking", scripts={"post": script}), folder).rename(folder / name)


@pytest.fixture
def host(new_host):
    return visit(new_host, published(build, RECIPE))


def source(name, uri, suite="stable", key="/srv/keys/one.asc", **apt):
    components = {} if suite.endswith("/") else {"components": "main"}
    apt = {"uris": uri, "suites": suite, **components, **apt}
    return {"id": name, "repository": {"apt": apt, "key": key}}


def both(folder, key, root="file:/srv", **more):
    apt, rpm = {"uris": f"{root}/apt/{folder}", "suites": "./"}, {"baseurl": f"{root}/rpm/{folder}"}
    return {"id": "acme", "repository": {"apt": apt, "rpm": rpm, "key": key, **more}}


def subscribe(host, name, line, *, refresh=True):
    host.write(f"{SOURCES}/{name}.list", f"deb [signed-by=/srv/keys/one.gpg] {line}\n")
    if refresh:
        host.native("refresh")


def lifted(host):
    host.native("refresh")
    return {index: value for index, value in priorities(host).items() if value not in (500, 1)}


def check(host, states):
    host.write("/tmp/check.json", json.dumps({"states": states}))
    return host.pkgbatch("check", "--plan", "/tmp/check.json").code


def imported(host, name):
    fingerprint = host.sh(f"cat /srv/keys/{name}.fingerprint").lower()
    return fingerprint[-8:] in host.sh("rpm -qa gpg-pubkey")


@pytest.mark.long
@pytest.mark.only("apt")
def test_a_pin_selects_its_source_and_no_other(host):
    root = host.serve(folder="/srv")
    subscribe(host, "debian", "file:/srv/debian bookworm main", refresh=False)
    subscribe(host, "ubuntu", "file:/srv/ubuntu noble main", refresh=False)
    states = [
        source("bare", f"{root}/bare", "bookworm", priority=600),
        source("pocket", "file:/srv/ubuntu", "noble-updates", priority=550),
        source("parts", "file:/srv/debian", "bookworm", components="contrib", priority=200),
    ]
    assert host.apply(states).report["ok"]
    assert lifted(host) == {
        f"{root}/bare bookworm/main": 600,
        "file:/srv/ubuntu noble-updates/main": 550,
        "file:/srv/debian bookworm/contrib": 200,
    }
    assert check(host, states) == 0


@pytest.mark.long
@pytest.mark.only("apt")
def test_a_source_that_appears_later_is_kept_out_of_the_pin(host):
    root = host.serve(folder="/srv")
    states = [source("a", f"{root}/twin-a", priority=600)]
    host.converge(states, transactions=0)
    subscribe(host, "b", "file:/srv/twin-b stable main")
    assert check(host, states) == 4
    host.converge(states, transactions=0)
    assert lifted(host) == {f"{root}/twin-a stable/main": 600}

    subscribe(host, "b", f"{root}/twin-b stable main")
    outcome = host.apply([*states, state("tool", require=["a"])])
    assert (outcome.reason("a"), outcome.difference) == ("repository", {})
    assert f"{root}/twin-b stable" in outcome.comment("a")
    assert lifted(host) == {}


@pytest.mark.long
@pytest.mark.only("apt")
def test_a_twin_is_noticed_in_the_run_that_first_reads_it(host):
    root = host.serve(folder="/srv")
    pinned = source("a", f"{root}/twin-a", priority=600)
    host.converge([pinned], transactions=0)
    outcome = host.apply([pinned, source("b", f"{root}/twin-b")])
    assert outcome.statuses == {"a": "unchanged", "b": "failed"}
    subscribe(host, "b", "file:/srv/twin-b stable main", refresh=False)
    assert host.apply([pinned, state("tool")]).difference["tool"] == new()
    assert lifted(host) == {f"{root}/twin-a stable/main": 600}


@pytest.mark.long
@pytest.mark.only("apt")
def test_a_pin_that_the_host_overrules_fails(host):
    host.write("/etc/apt/preferences", "Package: *\nPin: release n=stable\nPin-Priority: 900\n")
    outcome = host.apply([source("a", "file:/srv/twin-a", priority=100)])
    assert "priority 900, not 100" in outcome.comment("a")
    assert not host.exists(f"{SOURCES}/a.sources")


@pytest.mark.only("apt")
def test_the_files_of_d920873_stay_and_its_unsafe_pin_is_mended(host):
    host.serve(folder="/srv")
    subscribe(host, "debian", "file:/srv/debian bookworm main", refresh=False)
    for path in filter(Path.is_file, RELEASED.rglob("*")):
        host.write(f"/{path.relative_to(RELEASED)}", path.read_text())
    assert lifted(host)["file:/srv/debian bookworm/main"] == 600
    states = json.loads(host.sh("cat /plan.json"))["states"]
    assert check(host, states) == 4
    outcome = host.converge(states, transactions=0)
    changes = {name: result["changes"] for name, result in outcome.states.items()}
    assert changes == {
        "bare": {"/etc/apt/preferences.d/bare.pref": "written"},
        "safe": {},
    }
    assert "file:/srv/debian bookworm/main" not in lifted(host)


@pytest.mark.long
@pytest.mark.only("apt")
@pytest.mark.parametrize("server", [False, True], ids=["one host", "two hosts"])
def test_from_repo_gives_the_package_of_that_source(host, server):
    root = host.serve(folder="/srv") if server else "file:/srv"
    subscribe(host, "b", "file:/srv/twin-b stable main")
    wanted = state("tool", from_repo="a", ensure="latest")
    outcome = host.converge([source("a", f"{root}/twin-a"), wanted])
    assert outcome.difference == {"tool": new(), "lib": new()}
    outcome = host.apply([source("a", f"{root}/twin-a"), state("only-b", from_repo="a")])
    assert (outcome.reason("only-b"), outcome.difference) == ("not_found", {})


@pytest.mark.long
@pytest.mark.only("apt")
def test_from_repo_takes_any_suite_of_the_source_and_needs_no_release_fields(host):
    subscribe(host, "b", "file:/srv/twin-b stable main")
    states = [source("flat", "file:/srv/nameless", "./"), state("tool", from_repo="flat")]
    assert host.converge(states).difference == {"tool": new("0.5-1")}
    pockets = source("pockets", "file:/srv/ubuntu", "noble-updates noble")
    outcome = host.converge([pockets, state("tool", from_repo="pockets", ensure="latest")])
    assert outcome.difference == {"tool": ("0.5-1", "2.0-1")}


@pytest.mark.long
@pytest.mark.only("apt")
def test_from_repo_never_takes_another_sources_build_of_the_same_version(host):
    subscribe(host, "b", "file:/srv/double-b ./")
    outcome = host.apply([source("z", "file:/srv/double-a", "./"), state("double", from_repo="z")])
    # Whether apt takes the two for one version depends on its release, and on the files' sizes.
    result = outcome.reason("double"), host.run("cat /usr/share/whose").out
    assert result in ((None, "a"), ("conflict", ""))


@pytest.mark.long
@pytest.mark.only("apt")
def test_variables_and_methods_are_as_in_apts_own_files(host):
    host.sh("rm /etc/os-release")
    host.write("/etc/os-release", "VERSION_CODENAME=faye\nDEBIAN_CODENAME=bookworm\n")
    host.sh("echo file:/srv/bare > /srv/mirrors; cp /srv/keys/one.gpg /srv/keys/bookworm.gpg")
    subscribe(host, "b", "file:/srv/twin-b stable main")
    mirrored = source("m", "mirror+file:/srv/mirrors", "${codename}", "/srv/keys/$codename.gpg")
    outcome = host.converge([mirrored, state("tool", from_repo="$codename")])
    assert outcome.difference == {"tool": new()}
    outcome = host.apply([source("cloud", "s3://bucket.test/deb")])
    assert (outcome.reason("cloud"), "s3" in outcome.comment("cloud")) == ("repository", True)
    require_working_apt(host)


@pytest.mark.long
@pytest.mark.only("dnf", "dnf5", "yum")
def test_the_address_of_a_key_may_have_the_managers_variables(host):
    host.sh("cp /srv/keys/two.asc /srv/keys/x86_64.asc")
    acme = both("rotated", f"{serve_https(host)}/keys/$basearch.asc")
    assert host.converge([acme, state("large")]).difference == {"large": new()}


@pytest.mark.long
@pytest.mark.only("apt")
def test_states_share_a_repository_with_the_host_and_with_each_other(host):
    contrib = source("contrib", "file:/srv/debian", "bookworm", components="contrib")
    subscribe(host, "debian", "file:/srv/debian/ bookworm main")
    host.converge([contrib, state("extra")])
    require_working_apt(host)
    other = source("contrib", "file:/srv/debian", "bookworm", "/srv/keys/two.asc")
    assert f"{SOURCES}/debian.list also has" in host.apply([other]).comment("contrib")

    host.sh(f"rm {SOURCES}/debian.list")
    main = source("base", "file:/srv/debian", "bookworm")
    host.converge([contrib, main, state("tool")])
    require_working_apt(host)
    assert host.apply([{**other, "id": "third"}]).reason("third") == "untrusted"
    host.converge([{**main, "ensure": "removed"}], transactions=0)
    require_working_apt(host)


@pytest.mark.long
@pytest.mark.only("apt")
def test_a_state_joins_a_repository_that_was_set_up_by_hand(host):
    key = "/etc/apt/keyrings/vendor.asc"
    host.sh(f"mkdir -p /etc/apt/keyrings; cp /srv/keys/one.asc {key}")
    host.write(f"{SOURCES}/vendor.list", f"deb [signed-by={key}] file:/srv/twin-b stable main\n")
    vendor = source("vendor", "file:/srv/twin-b", key=f"{serve_https(host)}/keys/one.gpg")
    host.converge([vendor, state("only-b")])
    require_working_apt(host)
    host.converge([{**vendor, "ensure": "removed"}], transactions=0)
    require_working_apt(host)
    assert host.sh(f"cmp /srv/keys/one.asc {key}; ls /etc/apt/keyrings") == "vendor.asc\n"


@pytest.mark.only("apt")
def test_a_package_may_add_its_own_source_for_the_repository(host):
    adding = source("vendor", "file:/srv/adding")
    host.converge([adding, state("adder")])
    require_working_apt(host)
    assert host.sh(f"cat {SOURCES}/adder.list") == ADDS % "one.gpg" + "\n"


@pytest.mark.long
@pytest.mark.only("apt")
def test_a_package_with_another_key_fails_the_run_and_leaves_apt_working(host):
    adding = source("vendor", "file:/srv/adding")
    host.converge([adding], transactions=0)
    (error,) = host.apply([state("stranger")]).report["errors"]
    assert f"{SOURCES}/adder.list also has" in error
    require_working_apt(host)
    assert host.apply([adding]).reason("vendor") == "repository"
    host.sh(f"rm {SOURCES}/adder.list")
    host.converge([adding, state("adder")])
    require_working_apt(host)


@pytest.mark.long
@pytest.mark.only("apt", "dnf5", "yum")
def test_a_package_that_breaks_the_sources_fails_the_run_and_the_doctor(host):
    package, file = ("x.deb", "x.list") if host.apt else ("x.rpm", "x.repo")
    outcome = host.apply([state("breaking", f"/srv/files/breaking/{package}")])
    assert (outcome.code, file in outcome.report["errors"][0]) == (1, True)
    assert host.run(host.manager.command("refresh")).code != 0
    assert host.pkgbatch("doctor").code == 1


@pytest.mark.long
def test_a_file_that_a_package_rewrites_is_kept_and_put_right(host):
    path = f"{SOURCES}/acme.sources" if host.apt else "/etc/yum.repos.d/acme.repo"
    acme = both("plain", None, trusted=True)
    host.converge([acme, state("rewriter")])
    assert "pkgbatch" not in host.sh(f"cat {path}.*.bak")
    host.write(path, "# as by a daily job\n")
    host.converge([acme], transactions=0)
    assert host.sh(f"cat {path}.*.bak").count("daily job") == 1
    assert "/srv/" in host.sh(f"cat {path}")
    host.native("refresh")


@pytest.mark.long
def test_a_key_is_fetched_again_with_each_refresh(host):
    def publish(name):
        host.sh(f"cp /srv/keys/{name}.asc /srv/key.asc")

    def keys_held():
        path = "/etc/apt/keyrings/acme.asc" if host.apt else "/etc/pki/rpm-gpg/RPM-GPG-KEY-acme"
        gpg = "gpg --batch --homedir $home"  # gpg 2.0 has no --show-keys.
        listed = f"home=$(mktemp -d); {gpg} --import {path}; {gpg} --with-colons --list-keys"
        return host.sh(f"{listed} | grep -E '^[ps]ub' | cut -c1-5").split()

    publish("extended")
    family = "apt" if host.apt else "rpm"
    acme = both("early", f"{serve_https(host)}/key.asc", host.serve(folder="/srv"))
    host.converge([acme, state("early")])
    requests = host.requests("GET")
    assert (host.apply([acme, state("early")]).code, host.requests("GET")) == (0, requests)

    patching = [acme, state("early", ensure="latest", refresh=True)]
    for name, warning in (("two", "does not trust"), ("missing", "keeps the key")):
        host.run(f"rm /srv/key.asc; cp /srv/keys/{name}.asc /srv/key.asc")
        outcome = host.apply(patching)
        assert (outcome.code, outcome.statuses["acme"], keys_held()) == (0, "unchanged", ["pub:-"])
        assert warning in outcome.report["warnings"][0]

    # Nothing foresees this refresh: it comes about because the name is unknown.
    publish("subkey")
    host.sh(f"cd /srv/{family}; rm -r early; cp -r changing early")
    outcome = host.apply([acme, state("later-one")])
    assert (outcome.difference, keys_held()) == ({"later-one": new()}, ["pub:-", "sub:-"]), outcome

    publish("revoked")
    outcome = host.apply(patching)
    assert keys_held()[0] == "pub:r"
    assert outcome.reason("acme") == "untrusted" or not host.apt
    assert host.apply([acme]).reason("acme") == "untrusted"
    publish("subkey")
    host.apply(patching)
    assert keys_held()[0] == "pub:r"


@pytest.mark.long
@pytest.mark.only("apt")
def test_an_extended_key_cures_an_expired_one(host):
    acme = both("early", f"{serve_https(host)}/keys/extended.asc")
    host.converge([acme, state("early")])
    path = "/etc/apt/keyrings/acme.asc"
    host.sh(f'sed "1a $(grep Comment {path})" /srv/keys/expired.asc > /tmp/key; cp /tmp/key {path}')
    assert "xpired" in host.run("apt-get update 2>&1").out.replace("EXPKEYSIG", "expired")
    outcome = host.apply([acme, state("early", ensure="latest", refresh=True)])
    assert (outcome.statuses, outcome.code) == ({"acme": "changed", "early": "unchanged"}, 0)
    require_working_apt(host)


@pytest.mark.long
@pytest.mark.only("apt")
def test_a_revocation_in_a_local_file_is_taken(host):
    host.converge([both("changing", "/srv/keys/subkey.asc")], transactions=0)
    assert host.apply([both("changing", "/srv/keys/revoked.asc")]).reason("acme") == "untrusted"
    assert host.run("apt-get update").code != 0
    line = "deb [signed-by=/srv/keys/subkey.asc] file:/srv/apt/changing ./\n"
    host.write(f"{SOURCES}/other.list", line)
    outcome = host.apply([both("changing", "/srv/keys/revoked.asc")])
    assert "lacks the revocation" in outcome.comment("acme")


@pytest.mark.long
@pytest.mark.only("dnf", "dnf5")
def test_a_new_state_brings_a_revocation_to_a_key_that_rpm_already_has(host):
    host.sh("rpm --import /srv/keys/subkey.asc")
    outcome = host.apply([both("changing", "/srv/keys/revoked-subkey.asc"), state("later-one")])
    assert (outcome.code, outcome.difference) == (1, {}), outcome


@pytest.mark.long
def test_every_key_of_a_list_is_used(host):
    acme = both("early", ["/srv/keys/one.gpg", f"{serve_https(host)}/keys/extended.asc"])
    assert host.converge([acme, state("early")]).difference == {"early": new()}


@pytest.mark.long
@pytest.mark.only("apt", "dnf", "dnf5")  # yum's own first install fails on a signing subkey
def test_every_copy_of_a_key_is_used(host):
    host.sh("cd /srv/keys; cat subkey.asc extended.asc > twice.asc")
    acme = both("changing", "/srv/keys/twice.asc")
    assert host.converge([acme, state("later-one")]).difference == {"later-one": new()}


@pytest.mark.only("dnf", "dnf5", "yum")
def test_a_key_that_the_state_brought_leaves_rpm_with_it(host):
    old, current = both("rotated", "/srv/keys/one.asc"), both("rotated", "/srv/keys/two.asc")
    current["repository"]["rpm"]["baseurl"] = ["http://127.0.0.1:9/dead", "file:///srv/rpm/rotated"]
    assert host.apply([old, state("small0")]).report["ok"]
    assert imported(host, "one")
    outcome = host.apply([current, state("large")])
    assert (outcome.report["ok"], outcome.report["warnings"]) == (True, [])
    assert (imported(host, "one"), imported(host, "two")) == (False, True)
    assert host.apply([{**current, "ensure": "removed"}]).report["ok"]
    assert not imported(host, "two")


@pytest.mark.long
@pytest.mark.only("dnf", "dnf5", "yum")
def test_a_key_that_was_there_or_that_another_repository_names_stays(host):
    host.sh("rpmkeys --import /srv/keys/two.asc")
    acme = both("rotated", "/srv/keys/both.gpg")
    host.converge([acme, state("small0"), state("large")])
    other = "[other]\nbaseurl=file:///srv/rpm/plain\nenabled=0\ngpgkey=file:///srv/keys/one.asc\n"
    host.write("/etc/yum.repos.d/other.repo", other)
    host.converge([{**acme, "ensure": "removed"}], transactions=0)
    assert (imported(host, "one"), imported(host, "two")) == (True, True)


@pytest.mark.long
def test_a_download_names_its_cause_and_never_leaves_https(host):
    file = f"/files/first/{'apt' if host.apt else 'rpm'}"
    plain, secure = host.serve(folder="/srv"), serve_https(host)
    leaving = serve_https(host, f"--redirect {plain}", port=444)
    staying = serve_https(host, f"--redirect {secure}", port=445)
    outcome = host.apply(
        [
            state("package", {"url": leaving + file}),
            both("plain", f"{leaving}/keys/one.asc"),
            state("gone", {"url": f"{secure}/gone"}),
            state("lost", {"url": f"{plain}/lost", "sha256": "0" * 64}),
        ]
    )
    assert (set(outcome.statuses.values()), outcome.difference) == ({"failed"}, {})
    assert all("edirect" in outcome.comment(name) for name in ("package", "acme")), outcome
    assert all("404" in outcome.comment(name) for name in ("gone", "lost")), outcome
    assert host.converge([state("built", {"url": staying + file})]).difference == {"built": new()}


@pytest.mark.long
def test_a_new_checksum_for_the_installed_version_is_installed(host):
    root = host.serve(folder="/srv")

    def wanting(name):
        file = f"/files/{name}/{'apt' if host.apt else 'rpm'}"
        return [
            state("built", {"url": root + file, "sha256": host.sh(f"sha256sum /srv{file}")[:64]})
        ]

    host.converge(wanting("first"))
    for name in ("second", "first"):
        assert check(host, wanting(name)) == 4
        assert host.apply(wanting(name)).comment("built") == "reinstalled built"
        assert host.sh("cat /usr/share/built") == name
        requests = host.requests("GET")
        assert (check(host, wanting(name)), host.requests("GET")) == (0, requests)
    assert host.apply(wanting("failing")).statuses == {"built": "failed"}
    assert (host.sh("cat /usr/share/built"), host.installed()["built"]) == ("first", "1.0-1")


@pytest.mark.long
@pytest.mark.only("apt")
def test_a_package_that_was_repacked_with_its_old_checksums_is_another_build(host):
    host.sh("""
        cd /tmp; dpkg-deb -R /srv/files/first/apt tree
        (cd tree; find usr -type f | xargs md5sum > DEBIAN/md5sums); dpkg-deb -b tree first.deb
        printf edited > tree/usr/share/built; touch -d yesterday tree/usr/share/built
        dpkg-deb -b tree edited.deb
    """)
    for name in ("first", "edited", "first"):
        item = {
            "url": f"file:///tmp/{name}.deb",
            "sha256": host.sh(f"sha256sum /tmp/{name}.deb")[:64],
        }
        assert host.apply([state("built", item)]).statuses == {"built": "changed"}
        assert host.sh("cat /usr/share/built") == name
    host.write("/usr/share/built", "the administrator's")
    assert host.apply([state("built", item)]).statuses == {"built": "unchanged"}
