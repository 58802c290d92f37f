"""Repository states stay true by the manager's own account, from run to run."""

from pathlib import Path

import pytest

import pkgbatch
from pkgbatch.features.repositories import keys
from tests.support.memory_sources import Settings, SourcesProvider
from tests.support.plans import reasons, state, statuses

KEY = Path(__file__).parents[1] / "data" / "key-d920873.asc"
URL = "https://acme.example/key.asc"
GONE = {"id": "acme", "repository": None, "ensure": "removed"}


def acme(key=str(KEY), **apt):
    source = {"uris": "https://acme.example/deb", "suites": "stable", "components": "main", **apt}
    rpm = {"baseurl": "https://acme.example/rpm"}
    return {"id": "acme", "repository": {"apt": source, "rpm": rpm, "key": key}}


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.setattr("pkgbatch.features.repositories.own_files._FOLDER", tmp_path / "ledger")
    return Settings(tmp_path, urls={URL: KEY})


@pytest.fixture
def provider(machine, settings):
    return SourcesProvider(machine, settings)


def test_it_is_set_up_once_and_removed_whole(apply, settings):
    assert (statuses(apply(acme(priority=600), dry_run=True)), settings.files) == (["changed"], {})
    assert [statuses(apply(acme(priority=600))) for _ in range(2)] == [["changed"], ["unchanged"]]
    assert settings.files.keys() == {"acme.asc", "acme.pref", "acme.sources"}
    assert (apply(GONE).ok, settings.files) == (True, {})


def test_one_that_cannot_be_read_or_told_apart_writes_nothing(apply, settings):
    settings.pin = ""
    assert (reasons(apply(acme(priority=600))), settings.files) == ({"acme": "repository"}, {})
    settings.unreadable = "404"
    assert (reasons(apply(acme())), settings.files) == ({"acme": "repository"}, {})


def test_any_run_that_loads_metadata_mends_a_pin_that_has_become_too_wide(apply, settings):
    apply(acme(priority=600))
    settings.pin = "release o=Acme,l=Tools"
    assert apply(state("alpha")).ok
    assert "Pin: release o=Acme,l=Tools\n" in settings.files["acme.pref"]
    settings.pin = ""
    assert (apply(state("bravo")).ok, "acme.pref" in settings.files) == (False, False)


def test_a_key_is_fetched_again_only_in_a_run_that_refreshes(apply, machine, settings):
    machine.have("alpha")
    counts = []
    for ensure in ("installed", "installed", "latest"):
        assert apply(acme(URL), state("alpha", ensure=ensure)).ok
        counts.append(settings.downloads)
    assert counts == [1, 1, 2]


def test_a_key_url_that_is_down_leaves_the_working_key(apply, settings):
    apply(acme(URL))
    before = settings.files
    settings.urls.clear()
    report = apply(acme(URL), refresh="always")
    assert (report.ok, len(report.warnings), settings.files) == (True, 1, before)


def test_a_file_that_a_package_rewrote_is_written_again_and_the_other_text_kept(apply, settings):
    apply(acme())
    own = settings.files["acme.sources"]
    settings.on_commit["acme.sources"] = "# the vendor's\n"
    assert apply(acme(), state("alpha")).ok
    assert settings.files["acme.sources"] == own
    assert "# the vendor's\n" in settings.files.values()


def test_a_session_fails_if_a_package_leaves_the_sources_unreadable(provider, settings):
    settings.on_commit["vendor.list"] = "nonsense\n"
    with pkgbatch.Session(provider) as session:
        session.install([state("alpha")])
    assert "vendor.list is malformed" in session.report().errors[0]


@pytest.mark.parametrize("was_there", [False, True])
def test_on_rpm_only_a_key_that_the_state_brought_goes_with_it(apply, machine, settings, was_there):
    provider = SourcesProvider(machine, settings, "rpm")
    (fingerprint,) = keys.read(KEY.read_bytes())
    settings.imported = {fingerprint} if was_there else set()
    apply(acme(), provider=provider)
    settings.imported.add(fingerprint)  # as the first installation does
    apply(GONE, provider=provider)
    assert bool(settings.imported) == was_there


def test_a_new_priority_is_verified_before_it_is_written(apply, settings):
    apply(acme(priority=600))
    settings.unreadable = "404"
    assert reasons(apply(acme(priority=700))) == {"acme": "repository"}
    assert "Pin-Priority: 600\n" in settings.files["acme.pref"]
    settings.unreadable = ""
    assert statuses(apply(acme(priority=700))) == ["changed"]
    assert "Pin-Priority: 700\n" in settings.files["acme.pref"]
    assert (apply(acme()).ok, "acme.pref" in settings.files) == (True, False)


def test_a_strangers_file_is_neither_replaced_nor_removed(apply, settings):
    (settings.root / "sources/acme.sources").write_text("# Mine.\n")
    assert "choose another id" in apply(acme()).state("acme").comment
    assert "remove it yourself" in apply(GONE).state("acme").comment
    assert settings.files == {"acme.sources": "# Mine.\n"}


def test_an_rpm_repository_may_not_take_anothers_id(apply, machine, settings):
    (settings.root / "sources/other.repo").write_text("[acme]\n")
    report = apply(acme(), provider=SourcesProvider(machine, settings, "rpm"))
    assert "other.repo has a repository of this id" in report.state("acme").comment


def test_a_key_with_another_fingerprint_is_not_trusted(apply, settings):
    written = acme()
    written["repository"]["fingerprint"] = "A" * 40
    assert (reasons(apply(written)), settings.files) == ({"acme": "untrusted"}, {})


@pytest.fixture
def on_rpm(apply, machine, settings):
    def run(key=str(KEY), dry_run=False, **rpm):
        written = acme(key)
        written["repository"]["rpm"].update(rpm)
        return apply(written, provider=SourcesProvider(machine, settings, "rpm"), dry_run=dry_run)

    return run


def test_the_keys_for_the_metadata_follow_each_change(on_rpm, apply, machine, settings):
    on_rpm(repo_gpgcheck=True, dry_run=True)
    assert settings.metadata_keys == []
    on_rpm(repo_gpgcheck=True)
    on_rpm(repo_gpgcheck=True)
    assert settings.metadata_keys == [True]
    settings.unreadable = "404"
    on_rpm(repo_gpgcheck=True, cost=1)
    apply(GONE, provider=SourcesProvider(machine, settings, "rpm"))
    assert settings.metadata_keys == [True, False]


def test_a_key_is_fetched_with_the_repositorys_certificates(on_rpm, settings):
    assert on_rpm(URL, sslcacert="/etc/acme.pem", sslverify="1").ok
    assert settings.tls == {"sslcacert": "/etc/acme.pem", "sslverify": True}


def test_only_a_setting_that_somebody_else_added_leaves_a_warning_and_a_copy(on_rpm, settings):
    on_rpm(cost=1, exclude="a")
    assert (list(on_rpm(cost=1).warnings), len(settings.files)) == ([], 2)
    own = settings.files["acme.repo"]
    path = settings.root / "sources/acme.repo"
    path.write_text(edited := f"{own}module_hotfixes = 1\n[acme-testing]\n")
    (warning,) = on_rpm(cost=1).warnings
    assert "had module_hotfixes, [acme-testing], which the plan lacks" in warning
    assert (settings.files["acme.repo"], edited in settings.files.values()) == (own, True)
    path.write_text(f"{own}module_hotfixes = 1\n")
    assert list(on_rpm(cost=1, module_hotfixes=True).warnings) == []


def test_the_repo_file_of_d920873_is_left_as_it_is(on_rpm, settings):
    key = settings.root / "keys/RPM-GPG-KEY-acme"
    on_rpm()
    (settings.root / "ledger/acme.json").unlink()
    (settings.root / "sources/acme.repo").write_text(
        "# Written by pkgbatch, which undoes any change to this file.\n[acme]\nname=acme\n"
        f"baseurl=https://acme.example/rpm\nenabled=1\npriority=10\ngpgcheck=1\ngpgkey=file://{key}\n"
    )
    assert statuses(on_rpm(priority=10)) == ["unchanged"]
