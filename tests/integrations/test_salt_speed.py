"""What the extension saves between states. These tests count loads and requests, and not time."""

import pytest

from containers.packages import Fixture
from tests.support.sls import declare, installed, run

_PROBE = """
def loaded(name):
    files = sorted(__states__.value().loaded_files)
    return {"name": name, "result": True, "changes": {}, "comment": " ".join(files)}
"""
_EVERY_FUNCTION = """
import salt.config, salt.loader
from pkgbatch.integrations.salt.running.reloading import NarrowSearch

opts = salt.config.minion_config("/etc/salt/minion")
opts["grains"] = salt.loader.grains(opts)
utils = salt.loader.utils(opts)
functions = lambda: salt.loader.minion_mods(opts, utils=utils)
states = lambda: salt.loader.states(opts, functions(), utils, salt.loader.serializers(opts))
for new_loader in (functions, states):
    keys, narrow = list(new_loader()), new_loader()
    search = NarrowSearch(narrow)
    search.install()
    assert len(keys) > 100
    for key in keys:
        path = narrow[key].__globals__["__file__"]
        module, _, function = key.partition(".")
        for name in (n for n, (file, *_) in narrow.file_mapping.items() if file == path):
            assert module in name or search._may_have(name, module, function), key
"""
_MAKE_GIT = "printf '#!/bin/sh\\necho git version 2.40.0' > /usr/bin/git; chmod +x /usr/bin/git"
_GIT = Fixture("fake-git", repo="own", scripts={"post": _MAKE_GIT})


def test_a_reload_loads_little_and_still_finds_what_a_package_brought(new_minion, series):
    minion = new_minion(series, fixtures=[_GIT]).subscribe("own")
    minion.write("/srv/states/probe.py", _PROBE)
    minion.configure(states_dirs=["/srv/states"])
    states = {
        "before": declare("git.config_unset", name="a.b", repo="/nowhere"),
        "fake-git": installed(),
        "gated": run("true", creates="/nowhere"),
        "probe": declare("probe.loaded"),
        "after": declare("git.config_unset", name="a.b", repo="/nowhere"),
    }
    results, _ = minion.highstate({"s": states})
    assert "was not found" in results["before"]["comment"]
    assert "was not found" not in results["after"]["comment"]
    assert "cmd" in (loaded := results["probe"]["comment"].split())
    assert len(loaded) < 10


@pytest.mark.long
def test_the_narrow_search_finds_every_function_that_salts_own_does(minion):
    done = minion.run(f"{minion.bin}/python -", stdin=_EVERY_FUNCTION)
    assert done.code == 0, done.err[-2000:]


@pytest.mark.parametrize("between", ["true", "touch /etc/apt/apt.conf.d/proxy"])
def test_the_download_starts_at_the_first_change_unless_the_manager_is_yet_to_be_set_up(
    new_minion, between
):
    minion = new_minion(3008)
    minion.sh(minion.manager.add_repository("main", minion.serve()))
    minion.native("refresh")
    seen = "for i in $(seq 100); do grep alpha /tmp/mirror.log && break; sleep 0.1; done"
    states = {
        "first": run("echo"),
        "seen": run(seen),
        "between": run(between),
        "alpha": installed(),
    }
    gated = {"bravo": installed(onlyif="false"), "dixie": installed(onfail=["first"])}
    results, _ = minion.highstate({"s": {**states, **gated}})
    assert minion.requests("bravo|dixie") == 0
    assert ("alpha" in results["seen"]["changes"]["stdout"]) == (between == "true")
    assert ("alpha" in minion.installed(), minion.requests("GET .*alpha")) == (True, 1)
