"""This module keeps secrets out of dnf5.log, which all users can read.

libdnf5 writes to a private file, and we copy that masked. A logger in Python would do the same, but
libdnf5 calls it from threads without the interpreter's lock.
"""

import os
import re
import tempfile
from contextlib import suppress
from typing import Any, List

import libdnf5

from pkgbatch.filesystem import files
from pkgbatch.protocol import scrubber

_WARNING = re.compile(rb"WARNING \[rpm\] (.*)")


class MaskedLog:
    """Gives one base a private log file, and copies that to dnf5.log at each `flush`."""

    def __init__(self, base: Any, scratch: str) -> None:
        self._logger = base.get_logger()
        self._folder = base.get_config().get_logdir_option().get_value()
        self._masked = scrubber.known.stream()
        descriptor, path = tempfile.mkstemp(dir=scratch)
        self._logger.add_logger(libdnf5.logger.create_file_logger(base, path))
        os.unlink(path)
        self._private = open(descriptor, "rb")  # noqa: SIM115
        self.warnings: List[bytes] = []
        """Only the log gets rpm's warnings, such as that of a new .rpmnew file."""

    def script_printed(self, text: str) -> None:
        for line in text.replace("\0", "").splitlines():
            self._logger.info(f"[scriptlet] {line}")

    def flush(self) -> None:
        """Copies what is new to dnf5.log. A failure to write must not stop a transaction."""
        for lines in iter(lambda: b"".join(self._private.readlines(scrubber.CHUNK)), b""):
            self.warnings += _WARNING.findall(lines)
            with suppress(OSError):
                files.make_folder(self._folder, files.PUBLIC_FOLDER)
                with open(os.path.join(self._folder, "dnf5.log"), "ab") as public:
                    public.write(self._masked.feed(lines))
