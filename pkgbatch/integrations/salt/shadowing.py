"""Salt's loader takes one file for each name, so ours must offer all that the stock one does."""

from __future__ import annotations

from types import FunctionType, ModuleType
from typing import Any

from salt.utils.functools import namespaced_function


def functions_of(module: ModuleType, namespace: dict[str, Any]) -> dict[str, Any]:
    """Returns copies of the module's functions, which take their globals from the namespace."""
    return {
        name: namespaced_function(function, namespace)
        for name, function in vars(module).items()
        if isinstance(function, FunctionType) and function.__module__ == module.__name__
    }


class Substitute:
    """Stands in for a module, with some of its attributes replaced."""

    def __init__(self, module: object, **replaced: object) -> None:
        vars(self).update(replaced, _module=module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)
