"""This module keeps credentials out of dnf.log and dnf.librepo.log, which every user can read."""

import logging
import re
from typing import Any

import libdnf.repo

from pkgbatch.protocol import scrubber
from pkgbatch.protocol.secret import MASK

# The repositories of the host's own files have credentials that no plan has told us.
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+(?=@)|(?<=\?)[^\s'\")\]]+")


def start(base: Any) -> None:
    base.setup_loggers()
    for name in ("dnf", "librepo"):
        for handler in logging.getLogger(name).handlers:
            if isinstance(handler, logging.FileHandler):
                handler.addFilter(_mask)


def _mask(record: logging.LogRecord) -> bool:
    message = scrubber.known.mask(record.getMessage())
    record.msg, record.args = _CREDENTIALS.sub(MASK, message) if "://" in message else message, ()
    return True


def stop_librepo() -> None:
    """Turns librepo's log off, since it writes each URL itself, where no filter can reach."""
    libdnf.repo.LibrepoLog.removeAllHandlers()
