"""The verbs and questions of the command line, judged by the native tools."""

import json
import re

import pytest

from containers.packages import Fixture
from containers.repositories import SECURITY
from tests.support.native_listing import candidates, listed, native_upgrades
from tests.support.plans import gone, state

FILES = "find /etc /var/lib /var/cache /var/log -type f -size +0 ! -name '*-shm' ! -name '__db*'"
CHECKSUMS = f"{FILES} -exec cksum {{}} + | sort"


def run(host, *words):
    return host.observe(lambda: host.pkgbatch(*words, "--json"))


@pytest.fixture
def old_host(host):
    host.have("libx=1.0-1", "app", "multi=1.0-1", "leaky", "leaky-held", "epochal=1:6.10.3-1")
    host.sh(host.manager.add_repository(SECURITY))
    host.native("refresh")
    return host


def test_list_agrees_with_the_native_tools_needs_no_root_and_changes_nothing(old_host):
    host = old_host
    host.have("sociable1", *([] if host.apt else ["zd-1-1.i686", "zd-1-1.x86_64", "kern-1-1"]))
    if not host.apt:
        host.sh("rpm -i /fixtures/rpm/main/elder-1.0-1.noarch.rpm")
    native = native_upgrades(host)
    before = host.sh(CHECKSUMS)
    upgrades = listed(host, "--upgradable")
    assert candidates(upgrades) == native
    assert {"multi", "leaky"} <= native.keys()
    assert "epochal" in native or host.provider == "yum"
    assert {name for name, row in upgrades.items() if row["security"]} == {"leaky", "leaky-held"}
    assert host.sh(CHECKSUMS) == before

    rows = listed(host, user="65534")
    assert {name: row["installed"] for name, row in rows.items()} == host.installed()
    assert {name for name, row in rows.items() if row["automatic"]} == host.automatic()
    assert listed(host, "--upgradable", user="65534") == upgrades
    named = listed(host, "'sociable*'", "nothing")
    assert {name: (row["installed"], row["candidate"]) for name, row in named.items()} == {
        "nothing": ("", ""),
        "sociable1": ("1.0-1", "1.0-1"),
        "sociable2": ("", "1.0-1"),
    }


def test_list_says_how_old_its_metadata_is_and_refreshes_only_a_copy(host):
    host.have("leaky")
    host.sh(host.manager.add_repository(SECURITY, host.serve()))
    missing = host.pkgbatch("list", "--upgradable", "--refresh=never")
    assert (missing.code, "newer versions may be missing" in missing.err) == (1, True), missing
    assert "leaky" in listed(host, "--upgradable")
    assert host.pkgbatch("list", "--refresh=never").code == 1

    host.native("refresh")
    folders = "/var/lib/apt/lists /var/cache/dnf /var/cache/libdnf5 /var/cache/yum"
    host.run(f"find {folders} -type f -exec touch -h -d '74 hours ago' {{}} +")
    host.sh("rm -f /etc/apt/sources.list.d/[mb]*.list /etc/yum.repos.d/main.repo")
    done = host.pkgbatch("list", "leaky", "--refresh=never")
    assert "The metadata is 3 days old." in done.err, done


def test_remove_and_upgrade_are_plans_of_one_state(old_host):
    host = old_host
    refusal = run(host, "remove", "libx", "-y")
    assert (refusal.reason("remove"), refusal.difference) == ("would_remove", {})
    removal = run(host, "remove", "app", "multi", "--purge")
    assert (removal.difference, removal.transactions) == ({"app": gone(), "multi": gone()}, 1)
    fixes = run(host, "upgrade", "--security", "--exclude", "leaky-h*")
    assert (fixes.code, fixes.difference.keys()) == (0, {"leaky"})
    due = native_upgrades(host).keys()
    assert due == {"libx", "leaky-held", *([] if host.provider == "yum" else ["epochal"])}
    assert run(host, "upgrade").difference.keys() == due
    assert run(host, "install", "sociable1", "--no-install-recommends").difference.keys() == {
        "sociable1"
    }


def test_a_removal_that_finds_nothing_names_what_may_have_been_meant(host):
    host.have("sole", "multi=1.0-1", "alpha")
    hints = {"lone-virtual": "name sole", "multi=2.0": "1.0-1 stays", "aplha": "alpha is installed"}
    states = [state(f"no {item}", item, ensure="removed") for item in (*hints, "alpha,sole")]
    outcome = host.apply(states)
    assert [hint for item, hint in hints.items() if hint not in outcome.comment(f"no {item}")] == []
    assert (outcome.statuses["no alpha,sole"], outcome.difference) == ("failed", {})


def test_list_tells_a_virtual_name_from_an_unknown_one(host):
    rows = host.pkgbatch("list", "dixie", "lone-virtual", "qqq").out.splitlines()
    real, virtual, unknown = (row.split("  ")[-1].strip() for row in rows[1:])
    assert (virtual, unknown, "provided" in real) == ("provided by sole", "not available", False)


@pytest.mark.only("dnf", "dnf5", "yum")
def test_a_hold_is_found_under_a_name_with_its_version(host):
    host.converge([state("multi", "multi=1.0-1", hold=True)])
    assert host.apply([state("multi", "multi-2.0-1")]).reason("multi") == "held"
    outcome = host.apply([state("multi", "multi-2.0-1", hold=True)])
    assert (outcome.difference, host.held()) == ({"multi": ("1.0-1", "2.0-1")}, {"multi"}), outcome


def test_an_upgrade_names_a_held_package_that_has_a_program_of_its_name(new_host):
    tools = [Fixture("tooled", f"{n}-1", "own", files={"/usr/bin/tooled": "true"}) for n in (1, 2)]
    host = new_host(fixtures=tools).subscribe("own")
    host.converge([state("tooled", "tooled=1-1", hold=True)])
    assert "tooled (held)" in run(host, "upgrade", "--dry-run").comment("upgrade")


def test_a_dry_run_has_the_sizes_that_the_packages_themselves_state(new_host):
    bulkier = [
        Fixture(
            "bulkier",
            f"{n}-1",
            "own",
            only=family,
            files={"/usr/share/bulkier": n * 300_000},
            fields=fields,
        )
        for n in (1, 2)
        for family, fields in (("apt", {"Installed-Size": str(n * 300)}), ("rpm", {}))
    ]
    host = new_host(fixtures=bulkier)
    host.subscribe("own", root=host.serve(folder="/own"))
    archive = int(host.sh(f"stat -c %s /own/{host.manager.family}/own/bulkier?2-1*"))

    def size():
        if host.apt:
            return 1024 * int(host.sh("dpkg-query -Wf '${Installed-Size}' bulkier"))
        return int(host.sh("rpm -q --qf %{SIZE} bulkier"))

    def predicted(*words):
        (transaction,) = run(host, *words, "--dry-run").report["transactions"]
        return transaction["download_bytes"], transaction["disk_bytes"]

    host.have("bulkier=1-1")
    old, upgrade = size(), predicted("upgrade")
    host.have("bulkier=2-1")
    assert (upgrade, predicted("remove", "bulkier")) == ((archive, size() - old), (0, -size()))
    assert size() > 600_000


def test_extras_count_a_virtual_names_provider_and_a_patterns_packages_as_named(host):
    host.have("sole", "friend1", "friend2", "alpha")
    base = [
        s
        for s in json.loads(host.pkgbatch("export").out)["states"]
        if s["id"] not in ("sole", "friend1", "friend2", "alpha")
    ]
    host.write(
        "/tmp/p.json", json.dumps({"states": [*base, state("lone-virtual"), state("friend*")]})
    )
    outcome = run(host, "check", "--plan=/tmp/p.json", "--extras")
    assert (outcome.code, outcome.report["extras"]) == (4, {"alpha": ["wanted"]})


def test_each_piece_of_advice_fits_its_cause(host):
    states = [
        state("crowded-virtual"),
        state("needs-nothing-there"),
        state("multi=7"),
        state("qqq"),
    ]
    outcome = host.apply(states[0 if host.apt else 1 :])
    advice = {name: result["advice"].split()[:3] for name, result in outcome.states.items()}
    assert advice == {
        **({"crowded-virtual": ["name", "one", "of"]} if host.apt else {}),
        "needs-nothing-there": ["add", "the", "repository"],
        "multi=7": ["ask", "for", "one"],
        "qqq": ["check", "the", "name,"],
    }


@pytest.mark.only("apt")
def test_a_foreign_architecture_is_known_to_dry_runs_locks_and_exports(host):
    host.sh("dpkg --remove-architecture i386")
    host.native("refresh")
    wanted = [state("abroad", "abroad:i386")]
    (written,) = re.findall(
        r"`architectures: (.*?)`", host.apply(wanted).states["abroad"]["advice"]
    )
    plan = {"architectures": written.strip("[]"), "states": wanted}
    host.write("/tmp/p.json", json.dumps(plan))
    assert host.pkgbatch("lock", "--plan=/tmp/p.json", "--output=/tmp/lock").code == 0
    assert host.pkgbatch("check", "--plan=/tmp/p.json").code == 4
    assert host.sh("dpkg --print-foreign-architectures") == ""

    outcome = host.converge(plan, "--locked", "/tmp/lock")
    assert (list(outcome.difference), host.sh("dpkg --print-foreign-architectures")) == (
        ["abroad:i386"],
        "i386\n",
    )
    assert json.loads(host.pkgbatch("export").out)["states"][0]["architectures"] == ["i386"]
    assert host.apply({"architectures": ["i368"]}).reason("architectures") == "not_found"
    assert host.sh("dpkg --print-foreign-architectures") == "i386\n"


@pytest.mark.only("apt")
def test_an_export_of_a_backport_brings_the_backport(new_host):
    first, second = new_host(), new_host()
    assert first.apply([state("ported1", from_repo="backports")]).code == 0
    done = first.pkgbatch("export")
    own = [s for s in json.loads(done.out)["states"] if s["id"] == "ported1"]
    assert re.search("needs the repository .*: ported1", done.err)
    assert second.apply(own).changes("ported1") == {"ported1": ("", "2.0-1")}


def test_a_check_names_the_setting_that_somebody_changed_and_no_password(host):
    family = host.manager.family
    url = f"file:///fixtures/{family}/extra"
    source = {"uris": url, "suites": "./"} if host.apt else {"baseurl": url}
    plan = [{"id": "acme", "repository": {family: source, "key": "/fixtures/key.asc"}}]
    assert host.apply(plan).code == 0
    path = "/etc/apt/sources.list.d/acme.sources" if host.apt else "/etc/yum.repos.d/acme.repo"
    added = f"proxy_password{':' if host.apt else '='} hunter2"
    host.sh(f"sed -i 's,/extra,/main,' {path}; echo '{added}' >> {path}")
    done = host.pkgbatch("check", "--plan=/tmp/plan.json", "--quiet")
    assert (done.code, f"/main' to '{url}'" in done.out) == (4, True), done
    assert ("proxy_password in" in done.out, "hunter2" in done.out + done.err) == (True, False)
