"""Reads a session's `from_env` and `from_file` values, and tells its scrubber every secret."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeVar

from pkgbatch.errors import PlanError, Problem
from pkgbatch.plan.origins import KeyPath
from pkgbatch.plan.secrets import SecretReference, ValueCheck, secrets_in
from pkgbatch.plan.states.base import BaseState
from pkgbatch.protocol.scrubber import Scrubber
from pkgbatch.protocol.secret import PUBLIC_VARIABLES, Secret
from pkgbatch.text import quote

AnyState = TypeVar("AnyState", bound=BaseState)


class SecretReader:
    """This reads each variable or file only once, so the value in use is the one masked."""

    def __init__(self, scrubber: Scrubber, withheld: set[str]) -> None:
        """The name of each secret variable that is read is added to `withheld`."""
        self._scrubber = scrubber
        self._withheld = withheld
        self._values: dict[tuple[SecretReference, ValueCheck], Secret] = {}
        self.runs_scripts = True
        """If no scripts will run, references in `env` and `debconf` are dropped unread."""

    def resolve(self, states: Iterable[AnyState]) -> list[AnyState]:
        """Returns the states with each reference read. Raises `PlanError` if one is unreadable."""
        problems: list[Problem] = []
        resolved = [self._resolve_state(state, problems) for state in states]
        if problems:
            raise PlanError(problems)
        self._scrubber.add(secret for state in resolved for secret in state.secrets)
        return resolved

    def _resolve_state(self, state: AnyState, problems: list[Problem]) -> AnyState:
        for path, secret in list(secrets_in(state)):
            if not isinstance(secret, SecretReference):
                continue
            if path[0] in ("env", "debconf") and not self.runs_scripts:
                rest = {k: v for k, v in getattr(state, str(path[0])).items() if k != path[1]}
                state = _replaced(state, path[:1], rest)
                continue
            try:
                state = _replaced(state, path, self._read(secret))
            except ValueError as error:
                message = f"state {quote(state.id)}: {'.'.join(map(str, path))}: {error}"
                problems.append(Problem(state.origin(*path), message))
        return state

    def _read(self, reference: SecretReference) -> Secret:
        if (key := (reference, reference.check)) not in self._values:
            self._values[key] = Secret(reference.reveal())
            if reference.key == "from_env" and reference.source not in PUBLIC_VARIABLES:
                self._withheld.add(reference.source)
        return self._values[key]


def _replaced(whole: Any, path: KeyPath, value: object) -> Any:
    """Returns a copy of a model or a dict, with the value at this path replaced."""
    if not path:
        return value
    key, rest = str(path[0]), path[1:]
    if isinstance(whole, dict):
        return {**whole, key: _replaced(whole[key], rest, value)}
    return whole.model_copy(update={key: _replaced(getattr(whole, key), rest, value)})
