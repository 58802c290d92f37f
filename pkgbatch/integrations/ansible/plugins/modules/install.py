"""Runs the target's `pkgbatch` command, so Ansible's interpreter there needs nothing of ours."""

from __future__ import annotations

import json
from typing import Any

from ansible.module_utils.basic import AnsibleModule

DOCUMENTATION = r"""
module: install
short_description: Run many package states in the fewest native transactions
description:
  - Groups package states into the fewest ordered apt, dnf or yum transactions, and returns each
    state's own result. A bad state fails alone.
  - The task fails if any state failed or was blocked; the results are returned all the same.
author: The pkgbatch developers
requirements:
  - pkgbatch, on the target
options:
  states:
    description:
      - Package states and steps, as in a pkgbatch plan. They merge over O(plan) and O(tree).
      - Quote versions, since YAML reads C(1.10) as the number 1.1.
    type: list
    elements: dict
  plan:
    description: Plan files on the target, merged in order.
    type: list
    elements: path
  tree:
    description: A directory of environments on the target.
    type: path
  env:
    description: The environments of O(tree) to use; later ones win. The default is V(base).
    type: list
    elements: str
  order:
    description: With V(declared), no state moves across a step. By default only requisites order.
    type: str
    choices: [graph, declared]
  provider:
    description: V(apt), V(dnf), V(dnf5), V(yum) or a plugin. By default the distribution's own.
    type: str
  refresh:
    description: When to refresh repository metadata.
    type: str
    choices: [auto, always, never]
    default: auto
  lock_timeout:
    description: Seconds to wait, in all, for other package managers.
    type: float
    default: 300
  bootstrap:
    description: Install the package manager's Python bindings if they are missing.
    type: bool
    default: false
  executable:
    description: The pkgbatch command, if it is not on the target's path.
    type: path
    default: pkgbatch
attributes:
  check_mode:
    description: Predicts with the native solver, and changes nothing.
    support: full
  diff_mode:
    description: Shows each state's package versions before and after.
    support: full
"""

EXAMPLES = r"""
- name: Install the web role
  become: true
  pkgbatch.core.install:
    states:
      - id: tools
        packages: [jq, tree]
      - id: web
        packages:
          - name: {apt: apache2, rpm: httpd}
        hold: true
  register: packages

- name: Act on one state's result
  ansible.builtin.debug:
    msg: The web server changed
  when: packages.by_id.web.status == "changed"

- name: Run layered plan files
  become: true
  pkgbatch.core.install:
    plan: [/etc/pkgbatch/base.yaml, /etc/pkgbatch/web.yaml]
"""

RETURN = r"""
states:
  description: Each state's result, in plan order, as in pkgbatch's report.
  returned: if the plan was valid and could start
  type: list
  elements: dict
  sample:
    - id: tools
      status: changed
      comment: installed jq
      transaction: 1
      changes: {jq: {old: "", new: 1.6-2.1}}
      dependencies: {libjq1: {old: "", new: 1.6-2.1}}
by_id:
  description: The same results, by the state's id.
  returned: with RV(states)
  type: dict
transactions:
  description: The native transactions, each with its number, states and seconds.
  returned: with RV(states)
  type: list
  elements: dict
provider:
  description: The package manager that was used.
  returned: with RV(states)
  type: str
"""

_ARGUMENTS = {
    "states": {"type": "list", "elements": "dict"},
    "plan": {"type": "list", "elements": "path"},
    "tree": {"type": "path"},
    "env": {"type": "list", "elements": "str"},
    "order": {"type": "str", "choices": ["graph", "declared"]},
    "provider": {"type": "str"},
    "refresh": {"type": "str", "choices": ["auto", "always", "never"], "default": "auto"},
    "lock_timeout": {"type": "float", "default": 300},
    "bootstrap": {"type": "bool", "default": False},
    "executable": {"type": "path", "default": "pkgbatch"},
}
# sudo's path often lacks these.
_USUAL_PLACES = ["/usr/local/bin", "/opt/pkgbatch/bin", "/root/.local/bin"]


def _flags(parameters: dict[str, Any], check_mode: bool) -> list[str]:
    flags = [f"--{key}={value}" for key in ("plan", "env") for value in parameters[key] or ()]
    for key in ("tree", "provider", "refresh", "lock_timeout"):
        if parameters[key] is not None:
            flags.append(f"--{key.replace('_', '-')}={parameters[key]}")
    switches = {"--bootstrap": parameters["bootstrap"], "--dry-run": check_mode}
    return [*flags, "--plan=-", *(flag for flag, on in switches.items() if on)]


def _unquoted_versions(states: list[dict[str, Any]]) -> list[str]:
    found = []
    for state in states:
        packages = state.get("packages")
        items = packages if isinstance(packages, list) else []
        versions = [item.get("version") for item in items if isinstance(item, dict)]
        versions += packages.values() if isinstance(packages, dict) else []
        found += [f"{v} in state {state.get('id')!r}" for v in versions if isinstance(v, float)]
    return found


def _diff(state: dict[str, Any]) -> dict[str, str]:
    changes = sorted({**state["changes"], **state["dependencies"]}.items())
    before, after = (
        "".join(f"{name} {c[side]}\n" for name, c in changes if c[side]) for side in ("old", "new")
    )
    for name, held in state["holds"].items():
        if held:
            after += f"{name} held\n"
        else:
            before += f"{name} held\n"
    return {
        "before_header": state["id"],
        "after_header": state["id"],
        "before": before,
        "after": after,
    }


def _results(report: dict[str, Any], with_diff: bool) -> dict[str, Any]:
    states = report["states"]
    # A failed state may have changed something too.
    changed = [s for s in states if s["status"] == "changed" or s["changes"] or s["dependencies"]]
    results = {key: report[key] for key in ("states", "transactions", "provider")}
    results.update(changed=bool(changed), by_id={state["id"]: state for state in states})
    if with_diff:
        results["diff"] = [_diff(state) for state in changed if state["kind"] == "packages"]
    return results


def main() -> None:
    module = AnsibleModule(
        _ARGUMENTS,
        required_one_of=[("states", "plan", "tree")],
        required_by={"env": "tree"},
        supports_check_mode=True,
    )
    parameters = module.params
    executable = module.get_bin_path(parameters["executable"], opt_dirs=_USUAL_PLACES)
    if not executable:
        module.fail_json(
            msg=f"pkgbatch is not installed on this host (no {parameters['executable']}): "
            "install it there, for example with pipx, or set the option `executable`"
        )
    unquoted = _unquoted_versions(parameters["states"] or [])
    if unquoted:
        module.fail_json(
            msg=f"quote the version {unquoted[0]}: as a number it may have lost a zero"
        )

    layer = {key: parameters[key] for key in ("states", "order") if parameters[key] is not None}
    command = [executable, "install", "--json", *_flags(parameters, module.check_mode)]
    code, out, err = module.run_command(
        command, data=json.dumps(layer, indent=1), expand_user_and_vars=False
    )
    if code not in (0, 1) or not out:
        module.fail_json(msg=err.strip() or f"pkgbatch exited with {code}", rc=code)

    report = json.loads(out)
    for warning in report["warnings"]:
        module.warn(warning)
    results = _results(report, module._diff)
    if report["ok"]:
        module.exit_json(**results)
    failures = [f"{s['id']}: {s['comment']}" for s in report["states"] if s["status"] == "failed"]
    module.fail_json(msg="\n".join([*report["errors"], *failures]), **results)


if __name__ == "__main__":
    main()
