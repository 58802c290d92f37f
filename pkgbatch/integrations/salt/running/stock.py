"""This module calls stock Salt's `pkg` states, with some execution functions replaced."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from types import FunctionType
from typing import Any, NamedTuple

import salt.modules
import salt.utils.environment
from salt.exceptions import SaltInvocationError

Functions = Mapping[str, Callable[..., Any]]

_FAMILIES = {"aptpkg.py": "apt", "yumpkg.py": "rpm"}
_RESET_BY_SALT = (
    *("LANGUAGE", "LC_CTYPE", "LC_NUMERIC", "LC_TIME", "LC_COLLATE", "LC_MONETARY", "LC_MESSAGES"),
    *("LC_PAPER", "LC_NAME", "LC_ADDRESS", "LC_TELEPHONE", "LC_MEASUREMENT", "LC_IDENTIFICATION"),
)
# Salt's loader resolves links, such as a virtual environment's lib64.
_SALTS_MODULES = {*salt.modules.__path__, *map(os.path.realpath, salt.modules.__path__)}


class PkgModule(NamedTuple):
    """This wraps Salt's `pkg` execution module for this host."""

    namespace: Mapping[str, Any]

    @classmethod
    def of(cls, functions: Functions) -> PkgModule:
        return cls(functions["pkg.install"].__globals__ if "pkg.install" in functions else {})

    @property
    def family(self) -> str | None:
        """Returns None for another manager's module, and for the operator's own."""
        folder, name = os.path.split(self.namespace.get("__file__", ""))
        return _FAMILIES.get(name) if folder in _SALTS_MODULES else None

    @property
    def environment(self) -> dict[str, str]:
        """Returns the variables that Salt would give the manager, but for its path and locale."""
        own = ("PATH", "LANGUAGE")
        kept = {k: v for k, v in os.environ.items() if k not in own and not k.startswith("LC_")}
        given = salt.utils.environment.get_module_environment(self.namespace)
        variables = {**kept, **self.namespace.get("DPKG_ENV_VARS", {}), **given}
        return {str(name): str(value) for name, value in variables.items()}

    @property
    def locale(self) -> dict[str, str]:
        """Returns the locale of stock Salt's package scripts. It may set a database's encoding."""
        given = salt.utils.environment.get_module_environment(self.namespace)
        usual = {"LC_ALL": os.environ.get("LC_ALL", ""), **dict.fromkeys(_RESET_BY_SALT, "C")}
        locale = {name: str(given.get(name, value)) for name, value in usual.items()}
        if self.command == "dnf" and (locale["LC_ALL"], locale["LC_CTYPE"]) == ("", "C"):
            locale["LC_CTYPE"] = "C.UTF-8"  # dnf 4 is a Python program, and Python does this.
        return locale

    @property
    def command(self) -> str:
        return "apt" if self.family == "apt" else str(self.namespace["_yum"]())

    @property
    def wants_a_scope(self) -> bool:
        return bool(self.namespace["__salt__"]["config.get"]("systemd.scope", True))

    def failure_message(self, function: str) -> str:
        """Returns the words with which this module raises when the manager fails."""
        start = "Problem encountered" if self.family == "apt" else "Error occurred"
        return f"{start} {'installing' if function == 'pkg.install' else 'removing'} package(s)"


class Stock:
    def __init__(self, namespace: Mapping[str, Any]) -> None:
        """`namespace` is the state module's, with all that Salt has injected for this call."""
        self.namespace = namespace
        self.functions: Functions = namespace["__salt__"]
        self.module = PkgModule.of(self.functions)

    @cached_property
    def locked(self) -> Collection[str]:
        """On rpm, Salt refuses a name that has a version lock, whichever version that allows."""
        with suppress(SaltInvocationError):  # The host has no versionlock plugin.
            if self.module.family == "rpm":
                return set(self.functions["pkg.list_holds"](full=False))
        return ()

    def function(
        self, name: str, replace: Callable[[str], Any], **injected: object
    ) -> Callable[..., dict[str, Any]]:
        """`replace` gives the stand-in for an execution function, or None for the real one."""
        namespace = {**self.namespace, **injected, "__salt__": _Replaced(self, replace)}
        for key, stock in self.namespace["_stock"].items():
            namespace[key] = FunctionType(stock.__code__, namespace, key, stock.__defaults__)
        function: Callable[..., dict[str, Any]] = namespace[name]
        return function


class _Replaced(Mapping[str, Any]):
    def __init__(self, stock: Stock, replace: Callable[[str], Any]) -> None:
        self._stock, self._replace = stock, replace

    def __getitem__(self, key: str) -> Any:
        return self._replace(key) or self._stock.functions[key]

    def __contains__(self, key: object) -> bool:
        # Before it admits that a function is missing, Salt's loader loads every module.
        module, _, name = str(key).partition(".")
        if module == "pkg":
            return name in self._stock.module.namespace
        return key in self._stock.functions

    def __iter__(self) -> Iterator[str]:
        return iter(self._stock.functions)

    def __len__(self) -> int:
        return len(self._stock.functions)
