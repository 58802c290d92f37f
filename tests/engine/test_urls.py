"""A URL's credentials, from the plan to the lock and the repository's files, in memory."""

import json
from pathlib import Path

import pytest
from pydantic import ValidationError

import pkgbatch
from pkgbatch import Lock, Plan
from pkgbatch.plan.urls import Address, Url, mask_urls
from tests.support.memory import Build
from tests.support.memory_locks import LockingProvider
from tests.support.memory_sources import Settings, SourcesProvider
from tests.support.plans import reasons, state, statuses

KEY = Path(__file__).parents[1] / "data" / "key-d920873.asc"
DOWNLOAD = "https://me:hunter2@acme.example/hunter2/pool/agent.deb?sig=hunter2"
SHOWN = "https://***@acme.example/***/agent.deb?***"


@pytest.mark.parametrize(
    ("whole", "shown"),
    [
        (DOWNLOAD, SHOWN),
        ("https://acme.example/agent.rpm", "https://acme.example/agent.rpm"),
        ("https://acme.example/get/hunter2", "https://acme.example/***"),
        ("https://acme.example/a.deb;session=hunter2", "https://acme.example/***"),
        ("https://acme.example/a.deb#hunter2", "https://acme.example/***"),
        ("https://a@b:hunter2@[::1]:8443?hunter2", "https://***@[::1]:8443?***"),
        ("file:///srv/pool/a.deb", "file:///srv/pool/a.deb"),
    ],
)
def test_a_download_shows_only_its_host_and_its_files_name(whole, shown):
    assert (str(Url(whole)), f"{Url(whole)}", Url(whole).reveal()) == (shown, shown, whole)
    assert mask_urls(f"cannot get {whole}: 404") == f"cannot get {shown}: 404"
    assert mask_urls(shown) == shown


@pytest.mark.parametrize(
    ("query", "is_secret"),
    [("repo=epel-9&arch=$basearch&infra=$infra", False), ("repo=a&t=hunter2", True), ("x", True)],
)
def test_only_the_mirror_services_parameters_are_known_to_be_public(query, is_secret):
    assert Address(f"https://mirrors.example/metalink?{query}").has_credentials == is_secret


def test_a_plan_prints_and_dumps_no_token_and_such_a_dump_does_not_load():
    plan = Plan(states=[state("agent", {"url": DOWNLOAD}), state("misspelt", DOWNLOAD)])
    assert "hunter2" not in f"{plan} {plan!r} {plan.model_dump()} {plan.model_dump_json()}"
    assert Plan.model_validate(plan.model_dump(exclude_unset=True)).states == plan.states
    with pytest.raises(ValidationError, match="give the whole URL"):
        Plan.model_validate(plan.model_dump(mode="json", exclude_unset=True))


def locked_and_urls(machine):
    urls = {DOWNLOAD.replace("pool", name): Build(name) for name in ("one", "two")}
    plan = Plan(states=[state(build.name, {"url": url}) for url, build in urls.items()])
    return plan, urls, pkgbatch.lock(plan, provider=LockingProvider(machine, urls))


def test_a_lock_has_the_host_the_files_name_and_the_checksum(machine):
    plan, urls, locked = locked_and_urls(machine)
    assert locked.requests == {SHOWN: ("one", "two")}
    assert {package.repository for package in locked.packages} == {SHOWN}
    assert pkgbatch.apply(plan, provider=LockingProvider(machine, urls), locked=locked).ok
    assert machine.versions == {"one": "1", "two": "1"}


def test_a_lock_of_d920873_with_whole_paths_installs_and_is_written_without(machine, tmp_path):
    plan, urls, locked = locked_and_urls(machine)
    fields, path = locked.model_dump(mode="json"), tmp_path / "old.lock"
    old = "https://***@acme.example/hunter2/{}/agent.deb?***"
    fields["requests"] = {old.format(name): [name] for name in ("one", "two")}
    for package in fields["packages"]:
        package["repository"] = old.format(package["name"])
    path.write_text(json.dumps(fields))

    read = Lock.read(path)
    assert pkgbatch.apply(plan, provider=LockingProvider(machine, urls), locked=read).ok
    assert machine.versions == {"one": "1", "two": "1"}
    read.write(path)
    assert (Lock.read(path).requests, "hunter2" in path.read_text()) == (locked.requests, False)


class WithLogins(SourcesProvider):
    def layout(self):
        return super().layout()._replace(logins=str(self.settings.root / "auth.conf.d"))

    def expand(self, text):
        return text.replace("$basearch", "x86_64")


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.setattr("pkgbatch.features.repositories.own_files._FOLDER", tmp_path / "ledger")
    return Settings(tmp_path)


@pytest.fixture
def provider(machine, settings):
    return WithLogins(machine, settings)


def apt(name, uris, key=str(KEY), **login):
    source = {"uris": uris, "suites": name, "components": "main", **login}
    return {"id": name, "repository": {"apt": source, "key": key}}


def holders(settings):
    """The mode of each file that has a password."""
    paths = (path for path in settings.root.glob("[ask]*/*") if "hunter" in path.read_text())
    return {path.name: oct(path.stat().st_mode & 0o777)[2:] for path in paths}


@pytest.mark.parametrize(
    ("first", "second", "holder"),
    [
        ("/deb", "/deb2", "pkgbatch-b.conf"),
        ("/deb/team", "/deb", "pkgbatch-b.conf"),
        ("/deb", "/deb/team", "b.sources"),
        ("/deb", "/deb/", "b.sources"),
    ],
)
def test_two_states_on_one_server_each_keep_their_login(apply, settings, first, second, holder):
    states = [
        apt("a", f"https://me:hunter1@acme.example{first}"),
        apt("b", f"https://me:hunter2@acme.example{second}"),
    ]
    assert [statuses(apply(*states)) for _ in range(2)] == [["changed"] * 2, ["unchanged"] * 2]
    assert holders(settings) == {"pkgbatch-a.conf": "600", holder: "600"}


def test_a_login_that_the_plan_drops_is_removed(apply, settings):
    apply(apt("a", "https://acme.example/deb", username="me", password="hunter2"))
    entry = (settings.root / "auth.conf.d/pkgbatch-a.conf").read_text().splitlines()[1]
    assert entry == "machine https://acme.example/deb/ login me password hunter2"
    assert statuses(apply(apt("a", "https://acme.example/deb"))) == ["changed"]
    assert holders(settings) == {}


def test_a_source_with_a_token_that_others_can_read_is_made_private(apply, settings):
    acme = apt("a", "https://acme.example/deb?auth=hunter2")
    apply(acme)
    (settings.root / "sources/a.sources").chmod(0o644)
    assert [statuses(apply(acme)) for _ in range(2)] == [["changed"], ["unchanged"]]
    assert holders(settings) == {"a.sources": "600"}


def test_a_key_gets_the_login_of_its_own_server_only_and_survives_a_new_password(apply, settings):
    keys = ["https://acme.example/key.asc", "https://keys.example/key.asc"]
    settings.urls = dict.fromkeys([keys[0].replace("//", "//me:hunter%2F2@"), keys[1]], KEY)
    login = {"username": "me", "password": "hunter/2"}
    assert apply(apt("a", "https://acme.example/deb", keys, **login)).ok
    before = settings.files["a.asc"]
    keys[0] = keys[0].replace("//", "//me:another@")
    assert apply(apt("a", "https://acme.example/deb", keys, **login)).ok
    assert settings.files["a.asc"] == before


def test_a_key_url_that_fails_is_named_without_its_token(apply):
    report = apply(apt("a", "https://acme.example/deb", "https://acme.example/hunter2/key.asc"))
    assert report.state("a").comment.startswith(
        "cannot download https://acme.example/***/key.asc: "
    )
    assert "hunter2" not in repr(report)


@pytest.mark.parametrize(
    ("rpm", "expected"),
    [
        (
            {"baseurl": ["https://me:hunter%402@a.example", "https://me:hunter%402@b.example"]},
            "baseurl=https://a.example https://b.example\nusername=me\npassword=hunter@2\n",
        ),
        (
            {"baseurl": ["https://me:hunter2@a.example", "https://b.example"]},
            "baseurl=https://me:hunter2@a.example https://b.example\nenabled",
        ),
        ({"metalink": "https://hunter2@a.example"}, "metalink=https://hunter2@a.example\nenabled"),
        ({"mirrorlist": "https://me:hunter'2@a.example"}, "mirrorlist=https://me:hunter'2@"),
        ({"baseurl": "https://me:$hunter@a.example"}, "baseurl=https://me:$hunter@a.example\n"),
        (
            {"baseurl": "https://a.example", "username": "me", "password": "hunter$basearch"},
            "baseurl=https://me:hunter%24basearch@a.example\nenabled",
        ),
    ],
)
def test_on_rpm_a_login_moves_only_where_it_means_the_same(apply, machine, settings, rpm, expected):
    acme = {"id": "a", "repository": {"rpm": rpm, "trusted": True}}
    assert reasons(apply(acme, provider=WithLogins(machine, settings, "rpm"))) == {}
    assert (expected in settings.files["a.repo"], holders(settings)) == (True, {"a.repo": "600"})
