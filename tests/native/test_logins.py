"""A repository's credentials go where the manager keeps them. The native command is the judge."""

import json

import pytest

from tests.support.canaries import Watch, repository, tools, url
from tests.support.canary.inside import AWKWARD, ODD, SERVER, secret
from tests.support.plans import state

pytestmark = pytest.mark.long
NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups"
FOLDERS = "/etc/apt /etc/yum.repos.d /etc/pki"


@pytest.fixture
def host(new_host):
    return Watch(new_host(**tools())).host


def with_password(name, guard, password):
    root = f"http://{SERVER}/{guard}/{name}/{{}}"
    return repository(name, root, username="deploy", password=password)


def holders(host):
    """The mode of each of the manager's files that has a secret."""
    listed = host.run(f"grep -rlE 'cnry' {FOLDERS} | xargs -r stat -c '%n %a'").out
    return dict(map(str.split, listed.splitlines()))


def usual_holder(host, name):
    apt, rpm = f"/etc/apt/auth.conf.d/pkgbatch-{name}.conf", f"/etc/yum.repos.d/{name}.repo"
    return apt if host.apt else rpm


def source_file(host, name):
    return f"/etc/apt/sources.list.d/{name}.sources" if host.apt else usual_holder(host, name)


def install_natively(host, *names):
    host.native("forget")
    host.native("refresh")
    host.have(*(f"from-{name}" for name in names))
    assert {f"from-{name}" for name in names} <= host.installed().keys()


def test_each_form_of_login_leaves_the_url_and_goes_with_the_repository(host):
    states = [
        repository("one", url("login", "one", "{}")),
        repository("two", url("token", "two", "{}")),
        with_password("three", "odd", secret("three") + ODD),
    ]
    states[2]["repository"].update(
        key=f"http://{SERVER}/odd/three/key.asc", fingerprint=host.sh("cat /own/fingerprint")
    )
    names = [each["id"] for each in states]
    outcome = host.converge([*states, state("from-three", require=["three"])])
    assert outcome.report["warnings"] == []
    assert holders(host) == {usual_holder(host, name): "600" for name in names}
    # yum's settings take no token by itself, and only ASCII.
    in_a_url = {source_file(host, name) for name in ("two", "three") if host.provider == "yum"}
    assert set(host.run(f"grep -rlE '://[^/]*@' {FOLDERS}").out.split()) == in_a_url
    install_natively(host, *names)

    gone = [{"id": name, "repository": None, "ensure": "removed"} for name in names]
    host.converge(gone, transactions=0)
    assert holders(host) == {}


def test_a_password_that_the_managers_setting_cannot_hold_stays_in_a_private_url(host):
    host.converge([with_password("one", "awkward", secret("one") + AWKWARD)], transactions=0)
    assert holders(host) == {source_file(host, "one"): "600"}
    install_natively(host, "one")


def test_a_wrong_password_is_named_and_the_working_one_stays(host):
    assert host.apply([with_password("one", "login", secret("one"))]).report["ok"]
    outcome = host.apply([with_password("one", "login", secret("two"))])
    assert (outcome.reason("one"), "401" in outcome.comment("one")) == ("repository", True), outcome
    install_natively(host, "one")


@pytest.mark.only("apt")
def test_a_login_that_the_hosts_own_entry_would_hide_stays_in_a_private_url(host):
    states = [repository(name, url("login", name, "{}")) for name in ("one", "two")]
    host.write("/etc/apt/auth.conf", f"machine http://{SERVER}/login/two login admin password x\n")
    host.converge(states, transactions=0)
    assert holders(host) == {usual_holder(host, "one"): "600", source_file(host, "two"): "600"}
    install_natively(host, "one", "two")


@pytest.mark.only("apt")
def test_a_path_that_apt_encodes_or_expands_still_finds_its_login(host):
    states = [repository(name, url("login", name, "{}")) for name in ("one", "two")]
    states[0]["repository"]["apt"]["uris"] = url("login", "one", "a+b~c/../apt/one")
    states[1]["repository"]["apt"]["uris"] = url("login", "two", "$(ARCH)/../apt/two")
    host.converge(states, transactions=0)
    assert holders(host) == {usual_holder(host, name): "600" for name in ("one", "two")}
    install_natively(host, "one", "two")


@pytest.mark.only("dnf", "dnf5", "yum")
def test_a_login_for_the_list_of_mirrors_does_not_reach_the_mirrors(host):
    listed = repository("one", url("login", "one", "mirrors/{}"))
    rpm = listed["repository"]["rpm"]
    rpm["mirrorlist"] = rpm.pop("baseurl")
    host.converge([listed, state("from-one", require=["one"])])
    assert holders(host) == {source_file(host, "one"): "600"}


@pytest.mark.only("dnf", "dnf5", "yum")
def test_signed_metadata_and_an_edited_file_show_the_password_nowhere(new_host):
    watch = Watch(new_host(**tools()))
    source = with_password("one", "login", {"from_file": watch.keep("password", secret("one"))})
    source["repository"]["rpm"].update(repo_gpgcheck=True, name="Acme", sslverify=True)

    def install(key):
        source["repository"]["key"] = key
        plan = watch.keep("plan.json", {"states": [source, state("from-one", require=["one"])]})
        return watch.run(f"pkgbatch install --debug --provider {watch.host.provider} --plan {plan}")

    assert "not signed by this key" in install("/own/expiring.asc").out
    assert install("/own/key.asc").code == 0
    watch.host.sh("echo cost=1 >> /etc/yum.repos.d/one.repo")
    done = install("/own/key.asc")
    assert (done.code, "had cost" in done.out + done.err) == (0, True)
    allowed = (
        r"/etc/yum\.repos\.d/one\.repo(\.\w+\.bak)?",
        r"/var/lib/yum/history/.*/config-repos",
    )
    watch.assert_no_leaks({place: {"one"} for place in allowed})


def test_check_as_nobody(host):
    def check(password, *more):
        states = [with_password("one", "login", password), state("from-one", require=["one"])]
        host.write("/tmp/check.json", json.dumps({"states": [*states, *more]}))
        return host.run(
            f"{NOBODY} pkgbatch check --provider {host.provider} --plan /tmp/check.json"
        )

    host.apply([with_password("one", "login", secret("one")), state("from-one", require=["one"])])
    done = check(secret("one"))
    if not host.apt:  # the password is in the source file itself
        assert (done.code, "one.repo" in done.out + done.err) == (1, True), done
        return
    assert (done.code, "only root can tell" in done.out + done.err) == (0, True), done
    assert check(secret("one"), state("from-one2", "from-one", ensure="latest")).code == 0
    assert check(secret("one"), state("alpha")).code == 4
    assert check("longer" + secret("one")).code == 1  # the vendor refuses it
    host.sh("chmod 600 /etc/apt/sources.list.d/main.list")
    assert check(secret("one"), state("alpha")).code == 1


def test_the_next_run_mends_the_files_of_d920873(host):
    """It wrote each URL as it was given, and made the file private only for `user:pw@`."""
    guards = {"one": "login", "two": "token", "three": "query"}
    states = [repository(name, url(guard, name, "{}")) for name, guard in guards.items()]
    assert host.apply(states).report["ok"]
    for each in states:
        path, written = source_file(host, each["id"]), each["repository"]
        lines = host.sh(f"grep -vE '^(URIs|baseurl|username|password)' {path}")
        address = f"URIs: {written['apt']['uris']}", f"baseurl={written['rpm']['baseurl']}"
        old = lines.replace("Suites:", f"{address[0]}\nSuites:")
        host.write(path, old.replace("enabled=", f"{address[1]}\nenabled="))
        host.sh(f"chmod {600 if each['id'] == 'one' else 644} {path}")
    host.sh("rm -f /etc/apt/auth.conf.d/*")

    assert set(host.converge(states, transactions=0).statuses.values()) == {"changed"}
    private = [usual_holder(host, "one"), usual_holder(host, "two"), source_file(host, "three")]
    assert holders(host) == dict.fromkeys(private, "600")
    assert host.sh(f"stat -c %a {source_file(host, 'one')}") == ("644\n" if host.apt else "600\n")
    install_natively(host, *guards)
