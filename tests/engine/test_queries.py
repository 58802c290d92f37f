"""What a session can be asked, and what else it says of the host without changing it."""

import json

import pytest

import pkgbatch
from pkgbatch import PlanError, QueryError, Session
from pkgbatch.cli.subcommands import show_packages
from pkgbatch.cli.usage import parse
from tests.support.memory import Build
from tests.support.memory_queries import AnsweringProvider
from tests.support.plans import reasons, state, statuses


@pytest.fixture
def provider(machine):
    return AnsweringProvider(machine, fixes=["lib"])


@pytest.fixture
def session(provider):
    session = Session(provider)
    yield session
    session.close()


def test_a_query_describes_the_installed_packages(session, machine):
    machine.have("app").have("lib", automatic=True).held.add("app")
    machine.metadata_age = 7200
    inventory = session.query()
    assert [list(package.model_dump().values()) for package in inventory.values()] == [
        ["app", "1", "1", "main", False, True, False],
        ["lib", "1", "3", "main", True, False, True],
    ]
    assert (list(session.query(upgradable=True)), inventory.age // 60) == (["lib"], 120)


def test_a_name_that_nothing_has_is_absent_and_a_pattern_reaches_the_repositories(session):
    inventory = session.query(["nothing", "app*"])
    assert {p.name: (p.installed, p.candidate) for p in inventory.values()} == {
        "app": ("", "1"),
        "app2": ("", "1"),
        "nothing": ("", ""),
    }
    assert (list(session.query("app")), session.query([])) == (["app"], {})


@pytest.mark.parametrize("name", ["jq=1.6", "./jq.deb", "@core", "jq tree", "", "a\x1b"])
def test_what_is_no_name_is_refused_and_not_called_absent(session, name):
    with pytest.raises(PlanError, match="neither a package's name nor a pattern"):
        session.query([name])


def test_a_query_follows_the_sessions_own_changes(session):
    assert session.query("app")["app"].installed == ""
    session.install(["app"])
    assert [(p.installed, p.automatic) for p in session.query().values()] == [
        ("1", False),
        ("3", True),
    ]


def test_a_querys_refresh_leaves_the_hosts_metadata_for_the_next_batch_to_refresh(
    machine, provider
):
    machine.repository.append(Build("fresh"))
    with Session(provider, refresh="always") as session:
        assert (session.query("fresh")["fresh"].candidate, machine.refreshes) == ("1", 0)
        assert (session.install("fresh")["fresh"].status, machine.refreshes) == ("changed", 1)


def test_an_unread_repository_is_an_error_that_keeps_what_could_be_read(machine, provider):
    machine.have("lib").dead["vendor"] = "skippable"
    with pytest.raises(QueryError, match="--ignore-repository vendor-file") as raised:
        Session(provider).query()
    assert raised.value.inventory["lib"].candidate == "3"
    assert list(Session(provider, ignore_repositories=["vendor"]).query()) == ["lib"]


@pytest.fixture
def list_packages(provider, monkeypatch, capsys):
    def run(*words):
        monkeypatch.setattr(show_packages, "create", lambda name: provider)
        return show_packages.list_packages(parse(["list", *words])), *capsys.readouterr()

    return run


def test_list_says_how_old_the_metadata_is_beside_its_table_or_its_json(list_packages, machine):
    machine.have("app").have("lib", automatic=True).metadata_age = 3 * 86400 + 5
    assert list_packages("--upgradable") == (
        0,
        "NAME  INSTALLED  CANDIDATE  REPOSITORY\n"
        "lib   1          3          main        security, auto\n",
        "1 upgrade, 1 with a security fix. The metadata is 3 days old.\n",
    )
    code, out, err = list_packages("nothing", "--json")
    flags = dict.fromkeys(("security", "held", "automatic"), False)
    texts = dict.fromkeys(("installed", "candidate", "repository"), "")
    assert (code, json.loads(out), "3 days old" in err) == (
        0,
        [{"name": "nothing", **texts, **flags}],
        True,
    )
    machine.dead["vendor"] = "required"
    code, out, err = list_packages()
    assert (code, "app" in out, "error: newer versions may be missing" in err) == (1, True, True)


def test_a_dry_run_has_the_sizes_of_each_transaction_and_a_real_run_has_none(apply, machine):
    machine.have("multi>=2")
    states = state("app"), state("multi", ensure="removed", require=["app"])
    dry = apply(*states, dry_run=True).transactions
    assert [(t.download_bytes, t.disk_bytes) for t in dry] == [(2000, 4000), (0, -2000)]
    assert {t.download_bytes for t in apply(*states).transactions} == {None}


def test_an_export_says_where_a_package_is_from_if_its_name_alone_brings_an_older_one(machine):
    machine.have("lib>=3", "multi>=2", "alpha")
    machine.installed["homemade"] = Build("homemade")
    plan = pkgbatch.export(provider=AnsweringProvider(machine, usual={"lib": "1"}))
    assert {s.id: s.from_repo for s in plan.states if s.from_repo} == {"lib": "main"}
    assert [warning.rpartition(": ")[2] for warning in plan.warnings] == ["lib", "homemade"]


def test_architectures_are_added_first_and_once(machine, provider):
    plan = {"packages": ["app"], "architectures": ["i386", "amd64"]}
    report = pkgbatch.apply(plan, provider=provider)
    assert (report.states[0].id, report.states[0].comment) == ("architectures", "added i386")
    assert (provider.known, machine.refreshes) == (["amd64", "i386"], 1)
    assert statuses(pkgbatch.apply(plan, provider=provider)) == ["unchanged", "unchanged"]


def test_an_architecture_that_the_manager_does_not_take_up_is_a_failure(provider):
    report = pkgbatch.apply({"architectures": "unseen"}, provider=provider)
    assert reasons(report) == {"architectures": "error"}
    provider.family = "rpm"
    assert statuses(pkgbatch.apply({"architectures": "unseen"}, provider=provider)) == ["unchanged"]
