"""Runs pkgbatch as a command, so Ansible's interpreter on the target may be as old as 3.6."""

import json
import os
import zipfile
from typing import Any, Dict, List

from ansible.module_utils.basic import AnsibleModule
from ansible_collections.pkgbatch.core.plugins.module_utils import pythons, unpacker
from ansible_collections.pkgbatch.core.plugins.module_utils.argument_spec import OPTIONS

DOCUMENTATION = r"""
module: install
short_description: Run many package states in the fewest native transactions
description:
  - Groups package states into the fewest ordered apt, dnf or yum transactions, and returns each
    state's own result. A bad state fails alone.
  - The task fails if any state failed or was blocked; the results are returned all the same.
author: The pkgbatch developers
requirements:
  - Python 3.9 or later on the target, whichever Python Ansible uses there
  - pydantic and PyYAML on the target, unless it has Python 3.9 to 3.15 on x86-64 or arm64
  - The Python bindings of the target's package manager; see O(bootstrap)
options:
  states:
    description:
      - Package states and steps, as in a pkgbatch plan. They merge over all files.
      - They are never logged, so they may hold passwords, and the task needs no C(no_log).
      - Quote versions, since YAML reads C(1.10) as the number 1.1.
    type: list
    elements: dict
  plan:
    description: Plan files on the target, merged in order.
    type: list
    elements: path
  src:
    description: Plan files on the control node, merged in order over O(plan).
    type: list
    elements: str
  files:
    description:
      - Other files and folders on the control node that O(src) refers to, such as keys or steps.
      - They are put beside the plan files, under their last names.
    type: list
    elements: str
  locked:
    description: A lock on the control node. Only its builds are installed.
    type: str
  allow_downgrades:
    description: Let O(locked) take back packages that the plan does not pin.
    type: bool
    default: false
  archives:
    description:
      - A folder on the target, or a URL, that C(pkgbatch lock --archives) has filled.
      - Packages are taken from there first. It needs O(locked) or O(undo).
    type: str
  undoable:
    description: Keep every version that the task replaces or removes, for O(undo).
    type: bool
    default: false
  undo:
    description: Take back the run with this number, which an earlier task returned as RV(run).
    type: int
  only:
    description: With O(undo), take back only these packages, and what must move with them.
    type: list
    elements: str
  ignore_repositories:
    description: Go on without these repositories if they cannot be read.
    type: list
    elements: str
  strict:
    description: Fail on an unreadable repository, or on an unknown name in check mode.
    type: bool
    default: false
  tree:
    description: A directory of environments on the target.
    type: path
  env:
    description: The environments of O(tree) to use; later ones win. The default is V(base).
    type: list
    elements: str
  vars:
    description:
      - Values for the plan's variables, which win over those of its files.
      - Ansible logs them, so put no secret here.
    type: dict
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
    description:
      - A pkgbatch command on the target.
      - By default, the one on the target's path. If there is none, O(bundle) is brought there.
    type: path
  bundle:
    description:
      - The single file of pkgbatch, on the control node.
      - By default the collection's own copy, or else the one on the control node's path.
    type: path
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

- name: Run layered plan files of the control node, with a lock
  become: true
  pkgbatch.core.install:
    src: [base.yaml, web.yaml]
    files: [keys]
    locked: web.lock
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
reboot_required:
  description: Whether the target needs a reboot.
  returned: with RV(states)
  type: bool
restart:
  description: The systemd services, and the paths of other programs, that run replaced code.
  returned: with RV(states)
  type: list
  elements: str
  sample: [nginx.service, /usr/bin/tmux]
run:
  description: The run's number in the target's history, or null if it changed no package.
  returned: with RV(states)
  type: int
undoable:
  description: Whether O(undo) can bring back all that has gone, or null if nothing has.
  returned: with RV(states)
  type: bool
not_undoable:
  description: Maps each package that it cannot bring back to the cause.
  returned: with RV(states)
  type: dict
uploaded:
  description: The parts of pkgbatch that were sent to the target. Empty once they are cached there.
  returned: if the control node has the single file
  type: list
  elements: str
"""

_ARGUMENTS = {
    **OPTIONS,
    # Ansible blanks each word of a no_log list in the results too, so this comes as one JSON text.
    "states": {"type": "str", "no_log": True},
    # The action plugin sets these.
    "_digest": {"type": "str"},
    "_probe": {"type": "bool"},
    "_bundle": {"type": "path"},
    "_files": {"type": "path"},
}
_PLANS = ("states", "plan", "src", "tree")
# The path that sudo sets often lacks these folders.
_USUAL_PLACES = ["/usr/local/bin", "/opt/pkgbatch/bin", "/root/.local/bin"]


def _command(module: Any) -> List[str]:
    """Returns the command that starts pkgbatch. A probe instead exits with the missing parts."""
    parameters = module.params
    name = parameters["executable"] or "pkgbatch"
    digest = parameters["_digest"]
    own = module.get_bin_path(name, opt_dirs=_USUAL_PLACES)
    if not (own or digest):
        module.fail_json(
            msg=f"pkgbatch is not installed on this host (no {name}): install it there, "
            "or set `bundle` to its single file on the control node"
        )
    if own:
        if parameters["_probe"]:
            module.exit_json(missing_parts=[])
        return [own]
    python = pythons.choose([*pythons.FOLDERS, *os.get_exec_path()])
    folder = unpacker.unpacked(digest, python.part)
    if parameters["_probe"]:
        module.exit_json(missing_parts=[] if folder else unpacker.members_for(python.part))
    folder = folder or unpacker.unpack(parameters["_bundle"], digest, python.part)
    return [python.path, "-I", folder]


def _unpack_files(module: Any) -> str:
    folder = os.path.join(module.tmpdir, "files", "")
    if module.params["_files"]:
        with zipfile.ZipFile(module.params["_files"]) as archive:
            for entry in archive.infolist():
                os.chmod(archive.extract(entry, folder), entry.external_attr >> 16 & 0o755)
    return folder


def _words(parameters: Dict[str, Any], check_mode: bool, files: str) -> List[str]:
    """Returns the subcommand and its arguments."""
    flags = ["--json", *(["--dry-run"] if check_mode else [])]
    flags += _options(parameters, "provider", "refresh", "lock_timeout", "archives")
    flags += [f"--ignore-repository={name}" for name in parameters["ignore_repositories"] or ()]
    if parameters["undo"] is not None:
        only = [f"--only={name}" for name in parameters["only"] or ()]
        return ["undo", *flags, *only, "--", str(parameters["undo"])]
    flags += [f"--{key}={value}" for key in ("plan", "env") for value in parameters[key] or ()]
    flags += [f"--plan={files}{os.path.basename(name)}" for name in parameters["src"] or ()]
    if parameters["locked"]:
        flags.append(f"--locked={files}{os.path.basename(parameters['locked'])}")
    flags += _options(parameters, "tree", "bootstrap", "strict", "allow_downgrades", "undoable")
    return ["install", *flags, "--plan=-"]


def _options(parameters: Dict[str, Any], *keys: str) -> List[str]:
    given = ((f"--{key.replace('_', '-')}", parameters[key]) for key in keys)
    return [
        flag if value is True else f"{flag}={value}"
        for flag, value in given
        if value is not None and value is not False
    ]


def _unquoted_versions(states: List[Dict[str, Any]]) -> List[str]:
    found = []
    for state in states:
        packages = state.get("packages")
        items = packages if isinstance(packages, list) else []
        versions = [item.get("version") for item in items if isinstance(item, dict)]
        versions += packages.values() if isinstance(packages, dict) else []
        found += [f"{v} in state {state.get('id')!r}" for v in versions if isinstance(v, float)]
    return found


def _diff(state: Dict[str, Any]) -> Dict[str, str]:
    changes = [(f"module {name}", change) for name, change in state["modules"].items()]
    changes += sorted({**state["changes"], **state["dependencies"]}.items())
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


def _results(report: Dict[str, Any], with_diff: bool) -> Dict[str, Any]:
    states = report["states"]
    # A failed state may have changed something too.
    changed = [s for s in states if s["status"] == "changed" or s["changes"] or s["dependencies"]]
    results = {key: report[key] for key in ("states", "transactions", "provider")}
    results["changed"] = bool(changed or report.get("changed"))
    results.update(by_id={state["id"]: state for state in states})
    for key in ("reboot_required", "restart", "run", "undoable", "not_undoable"):
        results[key] = report.get(key)
    if with_diff:
        results["diff"] = [_diff(state) for state in changed if state["kind"] == "packages"]
    return results


def _failure(state: Dict[str, Any]) -> str:
    advice = f". Next: {state['advice']}" if state.get("advice") else ""
    return f"{state['id']}: {state['comment']}{advice}"


def main() -> None:
    module = AnsibleModule(
        _ARGUMENTS,
        required_one_of=[(*_PLANS, "undo")],
        mutually_exclusive=[("undo", key) for key in (*_PLANS, "locked")],
        required_by={"env": "tree", "only": "undo"},
        supports_check_mode=True,
    )
    parameters = module.params
    try:
        command = _command(module)
    except (pythons.NoPythonError, unpacker.BundleError) as error:
        module.fail_json(msg=str(error))
    layer = json.loads(parameters["states"] or "{}")
    unquoted = _unquoted_versions(layer.get("states", []))
    if unquoted:
        module.fail_json(
            msg=f"quote the version {unquoted[0]}: as a number it may have lost a zero"
        )

    if parameters["only"] == []:  # Without any --only, the whole run would be taken back.
        module.fail_json(msg="only must name a package")
    layer.update({key: parameters[key] for key in ("order", "vars") if parameters[key]})
    for name in (n for n, value in layer.get("vars", {}).items() if isinstance(value, float)):
        module.fail_json(msg=f"quote the value of {name}: as a number it may have lost a zero")
    files = _unpack_files(module)
    command += _words(parameters, module.check_mode, files)
    code, out, err = module.run_command(
        command, data=json.dumps(layer, indent=1) if layer else "\n", expand_user_and_vars=False
    )
    if code not in (0, 1) or not out:
        module.fail_json(
            msg=err.replace(files, "").strip() or f"pkgbatch exited with {code}", rc=code
        )

    report = json.loads(out)
    for warning in report["warnings"]:
        module.warn(warning)
    results = _results(report, module._diff)
    if report["ok"]:
        module.exit_json(**results)
    failures = [_failure(state) for state in report["states"] if state["status"] == "failed"]
    module.fail_json(msg="\n".join([*report["errors"], *failures]), **results)


if __name__ == "__main__":
    main()
