"""The changes that wait for their Salt state's turn, within a run and across runs."""

import os
from typing import NamedTuple

import pytest

from pkgbatch.integrations.salt.running import pending


class Packages(NamedTuple):
    """As the extension's own, which needs Salt."""

    installed: dict
    removed: dict

    def entry(self, name):
        return self.installed.get(name), self.removed.get(name)


def host(**versions):
    return Packages({name: [version] for name, version in versions.items()}, {})


def next_run(*due):
    changes = pending.PendingChanges()
    changes.due = due
    return changes


@pytest.fixture(autouse=True)
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(pending, "PATH", str(tmp_path / "new" / "pending.json"))
    changes = pending.PendingChanges()
    changes.expect(host(lib="1"), {"web": ["nginx", "lib"]})
    return tmp_path / "new" / "pending.json"


def test_a_kill_during_the_transaction_loses_nothing(path):
    assert next_run("web").hide(host(nginx="1", lib="2")) == host(lib="1")
    assert os.stat(path).st_mode & 0o777 == 0o600


def test_a_change_is_hidden_only_from_a_run_in_which_its_state_is_still_to_come():
    assert next_run("other").hide(host(nginx="1")) == host(nginx="1")


def test_it_is_reported_once(path):
    next_run("web").reveal("web")
    assert not path.exists()


def test_what_somebody_else_has_changed_since_is_not_hidden_and_voids_a_failure():
    next_run().settle(host(nginx="1", lib="2"), ["web"], {"web": "it said no"})
    assert next_run().failure("web", host(nginx="1", lib="2")) == "it said no"
    assert next_run().failure("web", host(nginx="5", lib="2")) is None
    assert next_run("web").hide(host(nginx="5", lib="2")) == host(nginx="5", lib="1")


def test_a_renamed_state_inherits_the_change():
    changes = next_run("renamed")
    changes.hand_over({"nginx": "renamed"}, ["renamed"])
    assert changes.hide(host(nginx="1", lib="1")) == host(lib="1")


@pytest.mark.parametrize("text", ["", "[]", '{"states": {"web": 1}}', '{"states": 1}'])
def test_a_damaged_file_is_named_and_ignored(path, text, caplog):
    path.write_text(text)
    assert not next_run().tags
    assert f"cannot read {path}" in caplog.text
