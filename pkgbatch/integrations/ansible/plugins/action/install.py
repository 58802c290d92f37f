"""Brings pkgbatch, and any files of the control node, to the target. Then it runs the module."""

from __future__ import annotations

import json
import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase
from ansible_collections.pkgbatch.core.plugins.module_utils.argument_spec import OPTIONS

_OWN_BUNDLE = Path(__file__).parents[2] / "files" / "pkgbatch"


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        self._supports_async = True  # ansible-core 2.15 would overwrite an attribute of the class.
        result: dict[str, Any] = super().run(tmp, task_vars)
        arguments = self._arguments()
        in_background = bool(self._task.async_val)
        try:
            bundle = self._bundle(arguments.pop("bundle", None))
            if bundle and not arguments.get("executable"):
                with zipfile.ZipFile(bundle) as archive:
                    arguments["_digest"] = archive.read("digest").decode()
                asked = {**arguments, "_probe": True}
                answer = self._execute_module(module_args=asked, task_vars=task_vars)
                if answer.get("failed"):
                    return {**result, **answer}
                if parts := answer["missing_parts"]:
                    arguments["_bundle"] = self._upload("bundle", _copy_of(bundle, parts))
                result["uploaded"] = parts
            if names := [n for key in ("src", "locked", "files") for n in _listed(arguments, key)]:
                arguments["_files"] = self._upload("files", lambda zip_: self._add(zip_, names))
            done = self._execute_module(
                module_args=arguments, task_vars=task_vars, wrap_async=in_background
            )
            return {**result, **done}
        finally:
            if not in_background:
                self._remove_tmp_path(self._connection._shell.tmpdir)

    def _arguments(self) -> dict[str, Any]:
        """Returns the module's arguments in a form that is safe to log, since Ansible logs them."""
        _, checked = self.validate_argument_spec({**OPTIONS, "bundle": {"type": "path"}})
        arguments = dict(self._task.args)
        if checked["states"] is not None:
            # `str` decrypts a value from a vault.
            arguments["states"] = json.dumps({"states": checked["states"]}, default=str)
        if names := checked["ignore_repositories"]:
            arguments["ignore_repositories"] = list(map(_without_credentials, names))
        if (checked["archives"] or "") != _without_credentials(checked["archives"] or ""):
            raise AnsibleActionFail("archives may have no login or query, since Ansible logs it")
        return arguments

    def _bundle(self, named: str | None) -> str | None:
        """Returns the path of the single file on the control node, if there is one."""
        if named is None:
            usual = filter(None, (str(_OWN_BUNDLE), shutil.which("pkgbatch")))
            return next(filter(zipfile.is_zipfile, usual), None)
        path = str(self._find_needle("files", named))
        if not zipfile.is_zipfile(path):
            raise AnsibleActionFail(f"{path} is not pkgbatch's single file")
        return path

    def _add(self, archive: zipfile.ZipFile, names: list[str]) -> None:
        """Adds the files side by side, under their last names. Those in a vault are decrypted."""
        for path in (Path(self._find_needle("files", name)) for name in dict.fromkeys(names)):
            for file in filter(Path.is_file, [path, *path.rglob("*")]):
                name = str(file.relative_to(path.parent))
                if name in archive.namelist():
                    raise AnsibleActionFail(f"two of the task's files are called {name}")
                entry = zipfile.ZipInfo.from_file(file, name, strict_timestamps=False)
                archive.writestr(entry, Path(self._loader.get_real_file(str(file))).read_bytes())

    def _upload(self, name: str, fill: Callable[[zipfile.ZipFile], None]) -> str:
        """Sends the target a zip that `fill` has filled, and returns its path there."""
        folder = self._connection._shell.tmpdir or self._make_tmp_path()
        remote = os.path.join(folder, f"{name}.zip")
        with tempfile.NamedTemporaryFile() as local:
            with zipfile.ZipFile(local.name, "w") as archive:
                fill(archive)
            self._transfer_file(local.name, remote)
        self._fixup_perms2((folder, remote))
        return remote


def _without_credentials(name: str) -> str:
    """Strips the login and the query from a repository's address, which matches without them."""
    return re.sub(r"(?<=://)[^/]*@", "", re.sub(r"(://[^?]*)\?.*", r"\1*", name))


def _listed(arguments: dict[str, Any], key: str) -> Iterator[str]:
    value = arguments.get(key) or []
    return iter(value.split(",") if isinstance(value, str) else value)


def _copy_of(bundle: str, parts: list[str]) -> Callable[[zipfile.ZipFile], None]:
    def fill(archive: zipfile.ZipFile) -> None:
        with zipfile.ZipFile(bundle) as whole:
            for part in parts:
                if part not in whole.namelist():
                    raise AnsibleActionFail(f"{bundle} has no {part}; use a newer single file")
                archive.writestr(part, whole.read(part))

    return fill
