"""Names each case, with its states, its host and the tools that it compares."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import zip_longest

from containers.debian_packages import CHECK, SERVER, SERVICES, SMALL, roles
from containers.stream9.hosts import WHOLE_SERVER
from containers.stream9.hosts import mounts as stream9_mounts
from tools.benchmark import hosts
from tools.benchmark.contenders import States
from tools.benchmark.trials import ORDER_BROKEN, Case

_RATE = 6_000_000
_SALTS = ("Salt", "Salt with pkgbatch")
_OFFLINE = ("floor", "pkgbatch --archives")
_IS_INSTALLED = {"apt": "test -e /var/lib/dpkg/info/{}.list", "rpm": "rpm --quiet --query {}"}

HOSTS = {
    "apt": Case("apt", [], hosts.debian),
    "dnf": Case("dnf", [], partial(hosts.rpm, "trixie", "dnf"), hosts.rpm_mounts),
    "dnf5": Case("dnf5", [], partial(hosts.rpm, "sid", "dnf5"), hosts.rpm_mounts),
}


def with_stand_ins(states: States) -> Case:
    return Case("apt", states, hosts.debian_with_stand_ins, hosts.stand_in_mounts)


def _flat(names: Sequence[str]) -> States:
    return [{"id": name, "packages": [name]} for name in names]


def _noting_disorder(check: str) -> str:
    return f"( {check} ) || touch {ORDER_BROKEN}"


def _tree(names: Sequence[str], family: str) -> States:
    """Each role has a package, a file and a command, which checks that nothing has moved."""
    states: list[dict[str, object]] = []
    for name, following in zip_longest(names, names[1:]):
        file, done = f"/etc/{name}.role", f"/tmp/{name}.done"
        present, absent = map(_IS_INSTALLED[family].format, (name, following or "nothing"))
        check = _noting_disorder(f"test -s {file} && {present} && ! {absent}")
        role: list[dict[str, object]] = [
            {"id": name, "packages": [name]},
            {"id": file, "run": f"echo {name} > {file}", "creates": file, "contents": name},
            {"id": done, "run": f"{check}; touch {done}", "creates": done},
        ]
        for state in role:
            states.append({**state, "require": [states[-1]["id"]]} if states else state)
    return states


def _from_the_mirror(states: States, options: str = "") -> Case:
    limited = hosts.MIRROR.replace(" >", f" --rate {_RATE} {options} >", 1)
    return Case("apt", states, hosts.debian_with_mirror, set_up=limited)


def all_cases() -> dict[str, Case]:
    steps = _from_the_mirror(_tree(SERVICES, "apt"))
    cases = {"tree-apt": steps._replace(tools=_SALTS), "steps-apt": steps}
    for provider in ("dnf", "dnf5"):
        image, states = partial(hosts.stream9_with_salt, provider), _tree(hosts.ENTERPRISE, "rpm")
        cases[f"tree-{provider}"] = Case(provider, states, image, stream9_mounts, tools=_SALTS)
        cases[f"server-{provider}"] = HOSTS[provider]._replace(states=_flat(hosts.LARGE))
        image = partial(hosts.stream9_alone, provider)
        cases[f"archives-{provider}"] = Case(
            provider, _flat(WHOLE_SERVER), image, stream9_mounts, tools=_OFFLINE
        )
    cases["archives-apt"] = Case(
        "apt", _flat(SERVER), hosts.debian_with_every_archive, tools=_OFFLINE
    )
    cases["mirror-apt"] = _from_the_mirror(_flat(SERVER))
    cases["connections-apt"] = _from_the_mirror(_flat(SERVER), "--each")
    for name, names in hosts.REAL_SETS.items():
        cases[f"{name}-apt"] = HOSTS["apt"]._replace(states=_flat(names))
    step = f"{_noting_disorder(CHECK)}; true"
    for provider, host in HOSTS.items():
        small = SMALL if provider == "apt" else hosts.GENERATED
        cases[f"flat-{provider}"] = host._replace(states=_flat(small))
        cases[f"roles-{provider}"] = host._replace(states=roles(small, step))
    links = zip(_flat(hosts.CHAIN[1:]), hosts.CHAIN)
    chain = [*_flat(hosts.CHAIN[:1]), *({**link, "require": [before]} for link, before in links)]
    cases["chain-apt"] = with_stand_ins(chain)
    return cases
