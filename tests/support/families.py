"""States with requisites, gates and options, over packages that the solver relates."""

from containers.managers import manager_for
from tests.support.scenes import Scene
from tests.support.sls import arguments_of, declare, handler, run

# The members of a family meet: they depend on, provide, replace or conflict with each other.
FAMILIES = [
    ["app", "app2", "libx", "needs-new", "needs-old"],
    ["mail-a", "mail-b", "mail-user"],
    ["rival-a", "rival-b", "likes-rival-a"],
    ["sociable1", "friend1", "sociable2"],
    ["provider-a", "provider-b", "wants-any"],
    ["twin-a", "twin-b"],
    ["sole", "lone-virtual", "dixie"],
    ["multi", "epochal", "configured", "ported1"],
    ["doorman", "charlie", "extra-one"],
    ["biarch", "needs-nothing-there", "no-such-name"],
]
CHOICES = {"wants-any": ("provider-a", "provider-b"), "mail-user": ("mail-a", "mail-b")}
"""The packages that need one of several alternatives."""
PLAIN = ["alpha", "bravo", "golf", "gx++"]
VERSIONS = {
    "multi": ["1.0-1", "1.2-1", "2.0-1", "1.2*", ">=1.2", "7.0-1"],
    "libx": ["1.0-1", "2.0-1"],
    "configured": ["1.0-1", "2.0-1"],
    "epochal": ["1:6.10.3-1", "1:7.0-1"],
}
_UNINSTALLABLE = ("lone-virtual", "extra-one", "needs-nothing-there", "no-such-name")
_REQUISITES = ["require"] * 5 + ["watch", "onchanges", "onchanges", "onfail", "require_any"]


def family_scene(chance, provider, trusted):
    return _Family(chance, provider, trusted).scene()


class _Family:
    def __init__(self, chance, provider, trusted):
        self._chance, self._provider, self._trusted = chance, provider, trusted
        self._names = [*chance.choice(FAMILIES), chance.choice(PLAIN)]
        file = (
            "apt/files/loose_1.0-1_all.deb"
            if provider == "apt"
            else "rpm/files/loose-1.0-1.noarch.rpm"
        )
        self._loose = f"/fixtures/{file}"

    def scene(self):
        chance, states = self._chance, {}
        for number in range(chance.randint(3, 6)):
            for_packages = chance.random() < 0.75
            state = self._package_state() if for_packages else self._other_state()
            arguments = arguments_of(state)
            name = f"names{number}" if any("names" in a for a in arguments) else f"s{number}"
            if states and chance.random() < (0.25 if for_packages else 0.7):
                arguments.append({chance.choice(_REQUISITES): [chance.choice(list(states))]})
            states[name] = state
        candidates = [name for name in self._names if name not in _UNINSTALLABLE]
        present = chance.sample(candidates, chance.choice([0, 1, 1, 2]))
        installed = [f"{n}={VERSIONS[n][0]}" if n in VERSIONS else n for n in present]
        return Scene(states, installed=installed, held=present[:1] if chance.random() < 0.2 else ())

    def _package_state(self):
        chance = self._chance
        function = chance.choice(["installed"] * 11 + ["latest"] * 3 + ["removed", "purged"])
        names = chance.sample(self._names, chance.choice([1, 1, 1, 2]))
        arguments = {"name": names[0]}
        if len(names) > 1:
            # The states of one `names` cannot require each other, nor be told an alternative.
            apart = not self._trusted and CHOICES.keys().isdisjoint(names)
            key = "names" if apart and chance.random() < 0.3 else "pkgs"
            arguments = {key: names}
        elif function == "installed" and names[0] in VERSIONS and chance.random() < 0.7:
            arguments["version"] = chance.choice(VERSIONS[names[0]])
        elif function == "installed" and chance.random() < 0.04:
            arguments = {"sources": [{"loose": self._loose}]}
        if chance.random() < 0.3:
            arguments |= self._option(function)
        return declare(f"pkg.{function}", **arguments)

    def _option(self, function):
        gates = [
            {"onlyif": [{"fun": "match.grain", "tgt": f"kernel:{kernel}"}]}
            for kernel in ("Linux", "Darwin")
        ]
        gates.append(
            {"unless": f"ls /usr/share/fixtures/{self._chance.choice(self._names)}-[0-9]*"}
        )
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
        states = [
            *(handler(), handler(), declare("test.nop"), declare("test.fail_without_changes")),
            declare("file.managed", name="/etc/service.conf", contents="ours"),
        ]
        if not self._trusted:  # these concern every package of the tree
            states.append(run("ls /usr/share/fixtures || true"))
            states.append(run(manager_for(self._provider).add_repository("extra")))
        return self._chance.choice(states)
