"""This module makes the reload that follows each package state cheap.

The reload itself takes little time. But before Salt's new loaders admit that a function is missing,
as `cmd.mod_run_check` is for every gated command, they load every module again.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import salt

# Salt's loader resolves links, such as a virtual environment's lib64.
_SALTS_OWN = tuple(f"{f(folder)}/" for folder in salt.__path__ for f in (str, os.path.realpath))


class NarrowSearch:
    """It passes over those of Salt's own files whose text shows that they lack the function.

    They are loaded when they are needed, as if nothing had asked for the missing one.
    """

    def __init__(self, loader: Any) -> None:
        self._loader = loader
        self._load, self._candidates = loader._load, loader._iter_files
        self._sought: list[str] = []
        """These are the functions being looked for. Loading a module may look for another."""
        self._sources: dict[str, bytes] = {}

    def install(self) -> None:
        self._loader._load, self._loader._iter_files = self._load_function, self._likely_files

    def _load_function(self, key: str) -> Any:
        self._sought.append(key)
        try:
            return self._load(key)
        finally:
            self._sought.pop()

    def _likely_files(self, module: str) -> Iterator[str]:
        sought, _, function = (self._sought or [""])[-1].partition(".")
        for name in self._candidates(module):
            if sought != module or module in name or self._may_have(name, module, function):
                yield name

    def _may_have(self, name: str, module: str, function: str) -> bool:
        path = self._loader.file_mapping[name][0]
        if path not in self._sources and path.startswith(_SALTS_OWN) and path.endswith(".py"):
            with suppress(OSError):
                self._sources[path] = Path(path).read_bytes()
        source = self._sources.get(path)
        return source is None or (f'"{module}"'.encode() in source and function.encode() in source)
