"""Unchanged SLS files under real Salt, with and without the extension."""

import pytest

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
        "delta": installed(),
    }
    results, transactions = minion.highstate({"s": states})
    expected = {"alpha": ["alpha"], "requirement": RAN, "bravo": ["bravo"], "delta": ["delta"]}
    assert changed(results) == {**expected, "broken": None, "charlie": None}
    assert "charlie" not in minion.installed()
    assert transactions == 2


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
        "delta": installed(onchanges=["quiet"]),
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
    assert minion.installed().keys().isdisjoint(["bravo", "charlie", "delta", "foxtrot"])


def test_each_option_reaches_its_own_state_and_no_other(minion):
    minion.have("yy", "libx=1.0-1", "configured")
    minion.sh(f"mkdir -p /srv/salt; cp {minion.file('loose')} /srv/salt/loose.deb")
    states = {
        "alpha": installed(hold=True),
        "multi": installed(version=1.0),
        "names": installed(names=["bravo", "charlie"]),
        "several": installed(pkgs=["delta", {"epochal": "1:6.10.3-1"}]),
        "libx": declare("pkg.latest"),
        "yy": declare("pkg.removed"),
        "configured": declare("pkg.purged"),
        "sociable1": installed(),
        "sociable2": installed(install_recommends=False),
        "ported1": installed(fromrepo="backports"),
        "ported2": installed(),
        "local": installed(sources=[{"loose": "salt://loose.deb"}]),
    }
    before = minion.installed()
    rehearsal, transactions = minion.highstate({"s": states}, "state.apply", "test=True")
    assert ({r["result"] for r in rehearsal.values()}, transactions, minion.installed()) == (
        {None},
        0,
        before,
    )

    results, transactions = minion.highstate({"s": states})
    assert ({r["result"] for r in results.values()}, transactions) == ({True}, 3)
    assert {n: r["changes"] for n, r in results.items()} == {
        n: r["changes"] for n, r in rehearsal.items()
    }
    now = minion.installed()
    wanted = {
        "multi": "1.0-1",
        "libx": "2.0-1",
        "epochal": "1:6.10.3-1",
        "ported1": "2.0-1",
        "ported2": "1.0-1",
    }
    assert {name: now[name] for name in wanted} == wanted
    assert [name in now for name in ("friend1", "loose", "friend2", "yy")] == [
        True,
        True,
        False,
        False,
    ]
    assert minion.held() == {"alpha"}


def test_an_option_that_we_do_not_know_goes_to_stock_salt(minion):
    minion.have("bravo")
    states = {
        "alpha": installed(),
        "bravo": installed(reinstall=True),
        "charlie": installed(skip_verify=True),
    }
    results, transactions = minion.highstate({"s": states})
    assert results["alpha"]["comment"] == "installed alpha"
    assert "The following packages were installed/updated: charlie" in results["charlie"]["comment"]
    assert results["bravo"]["result"] is True
    assert results["bravo"]["comment"] != "already installed: bravo"
    assert transactions == 2


def test_without_the_setting_salt_is_as_before(minion):
    minion.configure(pkgbatch=False)
    results, transactions = minion.highstate({"s": {"alpha": installed(), "bravo": installed()}})
    assert transactions == 2
    assert results["alpha"]["comment"] == "The following packages were installed/updated: alpha"
    functions = minion.call("sys.list_state_functions", "pkg")
    minion.sh(f"{minion.bin}/pip uninstall -y pkgbatch")
    assert functions == minion.call("sys.list_state_functions", "pkg")


def test_one_id_alone_and_failhard_pull_nothing_forward(minion):
    states = {"alpha": installed(), "bravo": installed()}
    minion.highstate({"s": states}, "state.sls_id", "alpha", "s")
    stop = {"charlie": installed(), "stop": declare("test.fail_without_changes", failhard=True)}
    minion.highstate({"a": stop, "b": {"delta": installed()}})
    minion.configure(failhard=True)
    minion.highstate({"s": {"no-such-name": installed(), "golf": installed()}})
    assert minion.installed().keys() & {"alpha", "bravo", "charlie", "delta", "golf"} == {
        "alpha",
        "charlie",
    }


def ten_roles():
    packages = [
        *(["alpha", "bravo"], ["app"], ["delta", "golf"], ["sociable1"], ["multi", "epochal"]),
        *(["extra-one", "charlie"], ["foxtrot"], ["app2", "yy"], ["tool"], ["extra-two", "twin-a"]),
    ]
    files = {}
    for number, names in enumerate(packages):
        role, states = f"role{number}", {}
        if number == 5:
            line = "deb [signed-by=/fixtures/key.asc] file:///fixtures/apt/extra ./"
            states["repository"] = declare(
                "file.managed", name="/etc/apt/sources.list.d/extra.list", contents=line
            )
        states[f"{role}-packages"] = installed(
            pkgs=names, **({"refresh": True, "require": ["repository"]} if number == 5 else {})
        )
        states[f"{role}-config"] = declare(
            "file.managed",
            name=f"/etc/{role}.conf",
            contents=role,
            require=[{"pkg": f"{role}-packages"}],
        )
        states[f"{role}-reload"] = run(
            f"echo {role} >> /tmp/reloads", onchanges=[f"{role}-config", f"{role}-packages"]
        )
        files[role] = states
    return files


def test_ten_roles_end_as_under_stock_salt_in_two_transactions(new_minion, series):
    ours, stock = new_minion(series), new_minion(series)
    stock.configure(pkgbatch=False)
    ours.tree(ten_roles())
    explained = ours.call("pkgbatch.explain")
    assert (explained["transactions"], explained["without_pkgbatch"], ours.history()) == (2, 10, 0)
    assert explained["batches"][1]["split"].startswith("file.managed repository")

    (batched, few), (unbatched, many) = ours.highstate(ten_roles()), stock.highstate(ten_roles())
    assert (few, many) == (2, 10)
    assert changed(batched) == changed(unbatched)
    packaged = [name for name in batched if name.endswith("-packages")]
    assert [batched[name]["changes"] for name in packaged] == [
        unbatched[name]["changes"] for name in packaged
    ]
    assert ours.installed() == stock.installed()
    assert ours.installed()["charlie"] == "2.0-1"
    again, transactions = ours.highstate(ten_roles())
    assert (transactions, set(map(tuple, changed(again).values()))) == (0, {()})
