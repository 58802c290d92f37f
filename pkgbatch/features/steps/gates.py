"""The gates are `creates`, `onlyif` and `unless`. They only look, so a dry run asks them too."""

from __future__ import annotations

import os
import signal

from pkgbatch.engine.context import Context
from pkgbatch.engine.results import not_run
from pkgbatch.features.steps.commands import run_command
from pkgbatch.plan.states import State
from pkgbatch.protocol.scrubber import end_of
from pkgbatch.report import StateResult
from pkgbatch.text import quote

_LAST_WORDS = 200
_CANNOT_RUN, _NOT_FOUND = 126, 127
_SIGNALLED = range(129, 128 + signal.NSIG)
"""The shell exits with one of these if a signal kills its last command."""


def closed_gate(state: State, context: Context) -> StateResult | None:
    """Returns the state's result if a gate stops it. A gate that gives no answer fails it."""
    for key, value in state.gates.items():
        ask = _creates if key == "creates" else _command
        if not context.stopping and (result := ask(state, key, value, context)):
            return result
    return None


def _creates(state: State, key: str, value: str, _context: Context) -> StateResult | None:
    path = os.path.join(state.directory(key), value)
    try:
        os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        return not_run(state, "failed", f"cannot look for {path}: {error.strerror}", "error")
    return not_run(state, "unchanged", f"{path} exists")


def _command(state: State, key: str, value: str, context: Context) -> StateResult | None:
    # A step is announced when it starts. A gate is not, since it should take no time.
    gate = f"the {key} of {quote(state.id)}"
    code, summary, output, reason = run_command(
        state, key, value, context, if_slow=f"waiting: {gate} is still running"
    )
    last_words = f": {end_of(output, _LAST_WORDS)}" if output else ""
    if code is None or code < 0 or code == _CANNOT_RUN or code in _SIGNALLED:
        return not_run(state, "failed", f"{key} {summary}{last_words}", reason)
    if code == _NOT_FOUND:  # `unless: tool --version` is an idiom, so this is an answer.
        context.warn(f"{gate} {summary}, as when a command is missing{last_words}")
    if (code == 0) != (key == "onlyif"):
        return not_run(state, "unchanged", f"{key} {summary}")
    return None
