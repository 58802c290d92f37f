"""What the extension does under real Salt: what it batches, what it leaves, and when it yields."""

import json

import pytest

from containers.packages import Fixture
from tests.support.catalogue import WAIT
from tests.support.sls import changed, declare, handler, installed, run

RAN = ["pid", "retcode", "stderr", "stdout"]
both_managers = pytest.mark.parametrize("provider", ["apt", "dnf"])


@both_managers
def test_no_package_comes_before_its_requirement(new_minion, series, provider):
    minion = new_minion(series, provider)
    minion.configure(pkgbatch={"order": "graph"}, state_aggregate=True)
    states = {
        "broken": run("false"),
        "alpha": installed(),
        "requirement": run(f"! {minion.present('bravo')}"),
        "bravo": installed(require=["requirement"]),
        "charlie": installed(require=[{"cmd": "broken"}]),
        "dixie": installed(),
    }
    results, transactions = minion.highstate({"s": states})
    expected = {"alpha": ["alpha"], "requirement": RAN, "bravo": ["bravo"], "dixie": ["dixie"]}
    assert changed(results) == {**expected, "broken": None, "charlie": None}
    assert "charlie" not in minion.installed()
    assert transactions == 1


@both_managers
def test_each_state_has_its_own_changes_and_its_own_failure(new_minion, series, provider):
    minion = new_minion(series, provider)
    minion.configure(state_aggregate=True)
    minion.have("bravo")
    states = {
        "first": installed(name="alpha"),
        "bravo": installed(),
        "typo": installed(pkgs=["golf", "no-such-name"]),
        "app": installed(),
        "on-bravo": handler(onchanges=[{"pkg": "bravo"}]),
        "on-app": handler(onchanges=[{"pkg": "app"}]),
        "watch-bravo": declare("cmd.wait", name="true", watch=["bravo"]),
        "watch-app": declare("cmd.wait", name="true ", watch=["app"]),
    }
    results, transactions = minion.highstate({"s": states})
    assert changed(results) == {
        "first": ["alpha"],
        "bravo": [],
        "typo": None,
        "app": ["app", "libx"],
        "on-bravo": [],
        "on-app": ["testing"],
        "watch-bravo": [],
        "watch-app": RAN,
    }
    assert results["first"]["changes"] == {"alpha": {"old": "", "new": "1.0-1"}}
    assert (transactions, "golf" in minion.installed()) == (1, False)


def test_a_gate_a_condition_or_a_prereq_is_never_pulled_forward(minion):
    minion.configure(pkgbatch={"order": "graph"})
    states = {
        "quiet": declare("test.succeed_without_changes"),
        "alpha": installed(),
        "bravo": installed(onlyif="false"),
        "charlie": installed(unless="true"),
        "dixie": installed(onchanges=["quiet"]),
        "foxtrot": installed(onfail=["quiet"]),
        "before-golf": run(f"! {minion.present('golf')}", prereq=[{"pkg": "golf"}]),
        "golf": installed(),
    }
    results, _ = minion.highstate({"s": states})
    assert {name: keys for name, keys in changed(results).items() if keys != []} == {
        "alpha": ["alpha"],
        "before-golf": RAN,
        "golf": ["golf"],
    }
    assert minion.installed().keys().isdisjoint(["bravo", "charlie", "dixie", "foxtrot"])


def test_without_the_setting_salt_is_as_before(minion):
    minion.configure(pkgbatch=False)
    results, transactions = minion.highstate({"s": {"alpha": installed(), "bravo": installed()}})
    assert transactions == 2
    assert results["alpha"]["comment"] == "The following packages were installed/updated: alpha"
    listings = [("sys.list_state_functions", "pkg"), ("sys.doc", "state")]
    offered = [minion.call(*listing) for listing in listings]
    minion.sh(f"{minion.bin}/pip uninstall -y pkgbatch")
    assert offered == [minion.call(*listing) for listing in listings]


def test_one_id_alone_and_failhard_pull_nothing_forward(minion):
    states = {"alpha": installed(), "bravo": installed()}
    minion.highstate({"s": states}, "state.sls_id", "alpha", "s")
    stop = {"charlie": installed(), "stop": declare("test.fail_without_changes", failhard=True)}
    minion.highstate({"a": stop, "b": {"dixie": installed()}})
    minion.configure(failhard=True)
    minion.highstate({"s": {"no-such-name": installed(), "golf": installed()}})
    assert minion.installed().keys() & {"alpha", "bravo", "charlie", "dixie", "golf"} == {
        "alpha",
        "charlie",
    }


def test_under_graph_a_package_and_the_one_behind_a_requirement_share_a_transaction(minion):
    minion.configure(pkgbatch={"order": "graph"})
    states = {
        "alpha": installed(),
        "requirement": declare("test.nop"),
        "bravo": installed(require=["requirement"]),
    }
    results, transactions = minion.highstate({"s": states})
    assert (list(results), transactions) == (["requirement", "alpha", "bravo"], 1)


@both_managers
def test_later_packages_are_downloaded_while_they_wait(new_minion, provider):
    minion = new_minion(3008, provider)
    minion.sh(minion.manager.add_repository("main", minion.serve()))
    wait = "for i in $(seq 200); do grep -q 'GET.*bravo' /tmp/mirror.log && exit; sleep 0.1; done"
    states = {"alpha": installed(), "barrier": run(f"{wait}; false"), "bravo": installed()}
    results, transactions = minion.highstate({"s": states})
    assert changed(results) == {"alpha": ["alpha"], "barrier": RAN, "bravo": ["bravo"]}
    assert (transactions, minion.requests("GET.*bravo")) == (2, 1)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ("rm -r $packages/pydantic", "needs pydantic 2"),
        ("echo 'VERSION = \"1.10\"' > $packages/pydantic/__init__.py", "needs pydantic 2"),
        ("rm /usr/lib/python3/dist-packages/apt_pkg.*", "python3-apt"),
        ("echo 3007.1 > $packages/salt/_version.txt", "tested with Salt 3006 and 3008"),
    ],
)
def test_where_it_cannot_run_stock_salt_does_with_one_warning(new_minion, damage, cause):
    minion = new_minion(3008)
    minion.sh(f"packages=$(echo /opt/salt3008/lib/*/site-packages); {damage}")
    results, transactions = minion.highstate({"s": {"alpha": installed(), "bravo": installed()}})
    assert (changed(results), transactions) == ({"alpha": ["alpha"], "bravo": ["bravo"]}, 2)
    (warning,) = (text for result in results.values() for text in result.get("warnings", ()))
    assert cause in warning


def test_salt_may_be_imported_through_a_link(minion):
    minion.sh(f"cd {minion.bin}/../lib/*/site-packages; mv salt /opt/moved; ln -s /opt/moved salt")
    assert minion.highstate({"s": {"alpha": installed(), "bravo": installed()}})[1] == 1


def test_a_bad_setting_fails_each_package_state_and_changes_nothing(minion):
    minion.configure(pkgbatch={"order": "Graph"})
    results, transactions = minion.highstate({"s": {"alpha": installed(), "other": handler()}})
    assert (changed(results), transactions) == ({"alpha": None, "other": ["testing"]}, 0)
    assert "pkgbatch:order must be one of" in results["alpha"]["comment"]


def test_a_salt_run_is_one_run_in_the_history(minion):
    states = {"alpha": installed(), "bravo": installed(require=["alpha"])}
    assert minion.highstate({"s": states})[1] == 2
    (record,) = json.loads(minion.sh("pkgbatch history --json"))
    assert (record["program"], record["finished"]) == ("salt-call", True)
    assert record["packages"].keys() == {"alpha", "bravo"}


@pytest.mark.long
def test_a_wrong_provider_or_argument_is_named(minion):
    minion.configure(pkgbatch={"provider": "dnf"})
    results, _ = minion.highstate({"s": {"alpha": installed()}})
    assert "the provider dnf is not Salt's apt" in results["alpha"]["warnings"][0]
    refused = minion.run(f"{minion.bin}/salt-call --local pkgbatch.explain s oder=graph")
    assert "has no argument 'oder'" in refused.err


@pytest.mark.long
def test_after_a_power_cut_in_a_transaction_each_state_reports_its_own_packages(new_minion):
    own = [
        Fixture("index", repo="own", control={"triggers": "interest-noawait /usr/share/shelf"}),
        Fixture("book", repo="own", files={"/usr/share/shelf/book": ""}),
        Fixture("dawdler", repo="own", scripts={"post": WAIT}),
    ]
    minion = new_minion(3008, fixtures=own).subscribe("own")
    minion.have("index")
    states = {name: installed() for name in ("book", "dawdler", "alpha")}
    minion.tree({"s": states})
    minion.sh(f"{minion.bin}/salt-call --local state.apply >/dev/null 2>&1 &")
    minion.wait_until("[ -e /tmp/waiting ]")
    minion.sh("pkill -KILL -f 'salt-cal[l]|launch[.]py|dpk[g]'; touch /tmp/go; sleep 0.3")
    assert "triggers-pending" in minion.sh("dpkg-query -W -f '${Status}' index")
    assert changed(minion.highstate({"s": states})[0]) == {name: [name] for name in states}
