"""Seeded state trees over the catalogue's packages, each with the host that it starts from."""

import random
from typing import NamedTuple

from tests.support.sls import declare, handler, run

# The members of a family meet: they depend on, provide, replace or conflict with each other.
FAMILIES = [
    ["app", "app2", "libx", "needs-new", "needs-old"],
    ["mail-a", "mail-b", "mail-user"],
    ["rival-a", "rival-b", "likes-rival-a"],
    ["sociable1", "friend1", "sociable2"],
    ["provider-a", "provider-b", "wants-any"],
    ["twin-a", "twin-b"],
    ["sole", "lone-virtual", "delta"],
    ["multi", "epochal", "configured", "ported1"],
    ["daemon", "charlie", "extra-one"],
    ["biarch", "needs-nothing-there", "no-such-name"],
]
PLAIN = ["alpha", "bravo", "golf", "g++"]
VERSIONS = {
    "multi": ["1.0-1", "1.2-1", "2.0-1", "1.2*", ">=1.2", "7.0-1"],
    "libx": ["1.0-1", "2.0-1"],
    "configured": ["1.0-1", "2.0-1"],
    "epochal": ["1:6.10.3-1", "1:7.0-1"],
}
_UNINSTALLABLE = ("lone-virtual", "extra-one", "needs-nothing-there", "no-such-name")
_REQUISITES = ["require"] * 5 + ["watch", "onchanges", "onchanges", "onfail", "require_any"]


class Tree(NamedTuple):
    files: dict
    order: str
    test: bool
    installed: list
    """Each by a command of its own, which may fail."""
    held: list


def random_tree(seed, minion):
    return _Author(seed, minion).tree()


class _Author:
    def __init__(self, seed, minion):
        self._chance = chance = random.Random(f"{minion.provider} tree {seed}")
        self._minion = minion
        self._order = chance.choice(["auto", "auto", "auto", "declared", "graph", "graph"])
        families = chance.sample(FAMILIES, 2)
        self._names = [name for family in families for name in family] + chance.sample(PLAIN, 2)

    def tree(self):
        chance = self._chance
        files, ids = {"one": {}, "two": {}}, []
        for number in range(count := chance.randint(6, 10)):
            state = self._package_state() if chance.random() < 0.72 else self._other_state()
            (arguments,) = state.values()
            name = f"names{number}" if any("names" in a for a in arguments) else f"s{number}"
            if ids and chance.random() < (0.25 if "pkg" in str(list(state)) else 0.7):
                arguments.append({chance.choice(_REQUISITES): [chance.choice(ids)]})
            files["one" if number < count / 2 else "two"][name] = state
            ids.append(name)
        present = chance.sample([n for n in self._names if n not in _UNINSTALLABLE], 2)
        installed = [f"{n}={VERSIONS[n][0]}" if n in VERSIONS else n for n in present]
        held = present[:1] if chance.random() < 0.2 else []
        return Tree(files, self._order, chance.random() < 0.08, installed, held)

    def _package_state(self):
        chance = self._chance
        function = chance.choice(["installed"] * 11 + ["latest"] * 3 + ["removed", "purged"])
        names = chance.sample(self._names, chance.choice([1, 1, 1, 2]))
        arguments = {"name": names[0]}
        if len(names) > 1:
            # Waves may part the states of one `names`, and stock Salt cannot be told to.
            key = "names" if self._order != "graph" and chance.random() < 0.3 else "pkgs"
            arguments = {key: names}
        elif function == "installed" and names[0] in VERSIONS and chance.random() < 0.7:
            arguments["version"] = chance.choice(VERSIONS[names[0]])
        elif function == "installed" and chance.random() < 0.04:
            arguments = {"sources": [{"loose": self._minion.file("loose")}]}
        if chance.random() < 0.3:
            arguments |= self._option(function)
        return declare(f"pkg.{function}", **arguments)

    def _option(self, function):
        gates = [
            {"onlyif": [{"fun": "match.grain", "tgt": f"kernel:{kernel}"}]}
            for kernel in ("Linux", "Darwin")
        ]
        gates.append({"unless": self._minion.present(self._chance.choice(self._names))})
        installing = [
            *({"install_recommends": False}, {"fromrepo": "backports"}, {"pkgrepo": "unread"}),
            *({"refresh": True}, {"refresh": False}, {"update_holds": True}),
        ]
        only_installed = [
            *({"hold": True}, {"hold": True}, {"hold": False}, {"allow_updates": True}),
            {"reinstall": True},
        ]
        choices = {"installed": installing + only_installed, "latest": installing}
        return self._chance.choice(gates + choices.get(function, []))

    def _other_state(self):
        return self._chance.choice(
            [
                handler(),
                handler(),
                declare("test.nop"),
                declare("test.fail_without_changes"),
                run("ls /usr/share/fixtures || true"),
                run(self._minion.manager.add_repository("extra")),
                declare("file.managed", name="/etc/service.conf", contents="ours"),
            ]
        )
