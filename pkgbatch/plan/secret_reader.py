"""Reads a session's `from_env` and `from_file` values, and tells its scrubber every secret."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeVar

from pkgbatch.errors import PlanError, Problem
from pkgbatch.plan.origins import KeyPath
from pkgbatch.plan.secrets import Check, SecretReference, secrets_in
from pkgbatch.plan.states.base import BaseState
from pkgbatch.protocol.scrubber import Scrubber
from pkgbatch.protocol.secret import PUBLIC_VARIABLES, Secret
from pkgbatch.text import quote

AnyState = TypeVar("AnyState", bound=BaseState)


class SecretReader:
    """Each source is read once, so the value that is used is the one that is masked."""

    def __init__(self, scrubber: Scrubber, withheld: set[str]) -> None:
        """`withheld` gets the name of each variable that is read."""
        self._scrubber, self._withheld = scrubber, withheld
        self._values: dict[tuple[SecretReference, Check], Secret] = {}
        self.runs_scripts = True
        """Without scripts, `env` and answers that are kept elsewhere are left out, and not read."""

    def resolve(self, states: Iterable[AnyState]) -> list[AnyState]:
        """The states with a value for each reference. Raises `PlanError` if one has none."""
        problems: list[Problem] = []
        admitted = [self._filled(state, problems) for state in states]
        if problems:
            raise PlanError(problems)
        self._scrubber.add(secret for state in admitted for secret in state.secrets)
        return admitted

    def _filled(self, state: AnyState, problems: list[Problem]) -> AnyState:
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
    if not path:
        return value
    key, rest = str(path[0]), path[1:]
    if isinstance(whole, dict):
        return {**whole, key: _replaced(whole[key], rest, value)}
    return whole.model_copy(update={key: _replaced(getattr(whole, key), rest, value)})
