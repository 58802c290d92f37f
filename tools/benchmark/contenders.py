"""Writes the same states for each tool, as that tool's users would write them."""

from __future__ import annotations

import json
import shlex
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from containers.managers import manager_for

States = Sequence[Mapping[str, Any]]
"""These are a plan's states. A step that only writes a file also has that file's `contents`."""


class Invocation(NamedTuple):
    command: str
    files: Mapping[str, str] = {}
    set_up: str = ""


def _guarded(step: Mapping[str, Any]) -> str:
    return f"test -e {step['creates']} || sh -c {shlex.quote(step['run'])}"


def floor(states: States, provider: str) -> Invocation:
    """Returns the fewest native calls that respect the requisites. All tools are compared to it."""
    depths: dict[str, int] = {}
    for state in states:
        waits = (depths[other] + 1 for other in state.get("require", ()))
        depths[state["id"]] = max(waits, default=0)
    lines = []
    for depth in sorted(set(depths.values())):
        level = [state for state in states if depths[state["id"]] == depth]
        lines += [_guarded(state) for state in level if "run" in state]
        if names := [state["id"] for state in level if "packages" in state]:
            lines.append(manager_for(provider).command("install", *names))
    return Invocation("\n".join(lines))


def pkgbatch(states: States, provider: str, flags: str = "") -> Invocation:
    command = f"pkgbatch install --provider {provider} --plan /tmp/plan.json {flags}"
    plan = [{key: value for key, value in state.items() if key != "contents"} for state in states]
    return Invocation(command, {"/tmp/plan.json": json.dumps({"states": plan})})


def from_archives(states: States, provider: str) -> Invocation:
    """The host has saved the archives beforehand, and has since lost its metadata and its cache."""
    archives = "/tmp/lock --archives /tmp/archives"
    lock = f"pkgbatch lock --provider {provider} --plan /tmp/plan.json --refresh never"
    forget = f"{manager_for(provider).command('forget')}; rm -f /var/cache/apt/archives/*.deb; sync"
    invocation = pkgbatch(states, provider, f"--locked {archives}")
    return invocation._replace(set_up=f"{lock} --output {archives}\n{forget}")


def salt(states: States, _provider: str, **settings: object) -> Invocation:
    def declaration(state: Mapping[str, Any]) -> dict[str, Any]:
        require = [{"require": state["require"]}] if "require" in state else []
        if "contents" in state:
            file = [{"name": state["creates"]}, {"contents": state["contents"]}]
            return {"file.managed": [*file, *require]}
        if "run" in state:
            return {"cmd.run": [{"name": state["run"]}, {"creates": state["creates"]}, *require]}
        # With `name`, Salt's aggregation leaves out the first state's own package.
        return {"pkg.installed": [{"pkgs": [state["id"]]}, {"refresh": False}, *require]}

    minion = {"id": "minion", "master": "127.0.0.1", "enable_fqdns_grains": False, **settings}
    files = {
        "/etc/salt/minion": json.dumps(minion),
        "/srv/salt/s.sls": json.dumps(
            {state["id"]: declaration(state) for state in states}, indent=1
        ),
    }
    return Invocation("/opt/salt3008/bin/salt-call --local state.apply s", files)


def ansible(states: States, _provider: str) -> Invocation:
    tasks = [
        {"shell": {"cmd": s["run"], "creates": s["creates"]}}
        if "run" in s
        else {"apt": {"name": s["id"]}}
        for s in states
    ]
    play = [{"hosts": "all", "gather_facts": False, "tasks": tasks}]
    local = "-i localhost, -c local -e ansible_python_interpreter=/usr/bin/python3"
    command = f"LC_ALL=C.UTF-8 /opt/ansible/bin/ansible-playbook {local} /tmp/play.json"
    return Invocation(command, {"/tmp/play.json": json.dumps(play)})


def puppet(states: States, _provider: str) -> Invocation:
    resources = (
        f"exec {{ '{s['id']}': command => '{s['run']}', "
        f"creates => '{s['creates']}', provider => shell }}"
        if "run" in s
        else f"package {{ '{s['id']}': ensure => installed }}"
        for s in states
    )
    cloud_facts = json.dumps(["EC2", "az_metadata", "gce", "cloud"])
    files = {
        "/tmp/site.pp": "\n".join(resources),
        "/etc/puppet/puppet.conf": "[main]\nserver = 127.0.0.1\n",
        "/etc/puppetlabs/facter/facter.conf": f"facts: {{blocklist: {cloud_facts}}}",
    }
    return Invocation("puppet apply /tmp/site.pp", files)


def pyinfra(states: States, _provider: str) -> Invocation:
    operations = (
        f"server.shell(commands=[{_guarded(s)!r}])"
        if "run" in s
        else f"apt.packages(packages=[{s['id']!r}])"
        for s in states
    )
    deploy = "\n".join(["from pyinfra.operations import apt, server", *operations])
    return Invocation(
        "/opt/pyinfra/bin/pyinfra -y @local /tmp/deploy.py", {"/tmp/deploy.py": deploy}
    )


Tool = Callable[[States, str], Invocation]

OURS: dict[str, Tool] = {"floor": floor, "pkgbatch": pkgbatch}
PEERS: dict[str, Tool] = {
    "Salt with pkgbatch": partial(salt, pkgbatch=True),
    "Salt with pkgbatch, aggregate": partial(salt, pkgbatch=True, state_aggregate=True),
    "Salt with pkgbatch, graph": partial(salt, pkgbatch={"order": "graph"}),
    "Salt with aggregation": partial(salt, state_aggregate=True),
    "Salt": salt,
    "Ansible": ansible,
    "Puppet": puppet,
    "pyinfra": pyinfra,
}
ALL: dict[str, Tool] = {**OURS, **PEERS}
ALL["pkgbatch --no-decompress"] = partial(pkgbatch, flags="--no-decompress")
ALL["pkgbatch --archives"] = from_archives
