"""This module logs the conversation with a worker, without its secrets."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Mapping
from typing import Any

from pkgbatch.plan.urls import mask_urls
from pkgbatch.protocol.encoding import Record
from pkgbatch.protocol.scrubber import Scrubber
from pkgbatch.protocol.secret import MASK
from pkgbatch.providers.interface import ProviderError
from pkgbatch.text import listing, one_line, scrub

_LOGGER = logging.getLogger("pkgbatch.worker")
_MAX_MEMBERS = 20
_MAX_LINE = 2000
_CONFIDENTIAL = ("expand",)
"""These operations take and return bare text that may be a password."""


def logged(
    exchange: Callable[[], Any],
    pid: int,
    operation: str,
    arguments: Mapping[str, Any],
    scrubber: Scrubber,
) -> Any:
    """Runs one call, and logs a line for it and a line for its reply or its error."""

    def log(event: str, value: object) -> None:
        shown = MASK if operation in _CONFIDENTIAL else _shown(value, scrubber)
        cut = shown if len(shown) <= _MAX_LINE else f"{shown[:_MAX_LINE]}..."
        _LOGGER.debug("worker %d: %s %s %s", pid, operation, event, cut)

    log("is called with", arguments)
    started = time.monotonic()
    try:
        result = exchange()
    except ProviderError as error:
        log(f"fails after {time.monotonic() - started:.3f} s ({error.reason}):", str(error))
        raise
    log(f"returns after {time.monotonic() - started:.3f} s:", result)
    return result


def _shown(value: object, scrubber: Scrubber) -> str:
    """Masks each text before it is escaped or cut, since a part of a secret is not recognised."""
    if isinstance(value, str):
        return f"'{one_line(scrub(mask_urls(scrubber.mask(value))))}'"
    if isinstance(value, Record):
        fields = (f"{name}={_shown(part, scrubber)}" for name, part in zip(value._fields, value))
        return f"{type(value).__name__}({', '.join(fields)})"
    if isinstance(value, dict):
        pairs = (f"{one_line(key)}: {_shown(part, scrubber)}" for key, part in value.items())
        return f"{{{listing(pairs, _MAX_MEMBERS)}}}"
    if isinstance(value, (list, tuple)):
        return f"[{listing((_shown(part, scrubber) for part in value), _MAX_MEMBERS)}]"
    return str(value)  # A `Secret` prints as its mask.
