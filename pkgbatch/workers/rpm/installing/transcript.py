"""This module collects what rpm and the scripts print in a commit, and assigns the blame."""

import os
import re
import tempfile

from pkgbatch.protocol import scrubber
from pkgbatch.protocol.names import words_of
from pkgbatch.protocol.records import Fault
from pkgbatch.workers.replies import OUTPUT_LIMIT, TRANSCRIPT_LIMIT, tail
from pkgbatch.workers.rpm.nevra import key, label, spellings
from pkgbatch.workers.runtime import channel

MYPY = False
if MYPY:
    from typing import Any, Dict, List, Optional, Set, Tuple

    from pkgbatch.protocol.records import FaultKind
    from pkgbatch.workers.rpm.nevra import Rpm

_DISK_FULL = re.compile(r"needs \S+ (more space|more inodes|on the)")
_SET_ASIDE = re.compile(b" created as (/.{1,4096})[.]rpmnew")
_LONGEST_WARNING = 5000
_ALLOWANCE = 2**22
"""dnf keeps what every script printed in memory. After this much, it gets only their last words."""


class CommitJournal(object):
    """Hears a backend's callbacks during one commit, and turns the errors into faults."""

    def __init__(self, packages):
        # type: (List[Rpm]) -> None
        self.started = False
        self._keys = {
            spelling: key(package)
            for package in packages
            for spelling in spellings(package) + [label(package) + ".rpm"]
            if package.arch in spelling
        }
        self._names = {package.name: key(package) for package in packages}
        self._output = {}  # type: Dict[Optional[str], str]
        self.printed = ""
        self.set_aside = set()  # type: Set[str]
        """rpm has put a .rpmnew beside each of these configuration files."""
        self._allowance = _ALLOWANCE
        self._errors = []  # type: List[Tuple[Optional[str], str, bool]]
        self._refusals = []  # type: List[Fault]

    def progress(self, name, fraction):
        # type: (str, float) -> None
        self.started = True
        channel.progress("install", name, fraction)

    def read(self, descriptor):
        # type: (int) -> bytes
        """Returns the masked end of what is new in the file to which rpm and its scripts print."""
        limit = TRANSCRIPT_LIMIT if self._allowance > 0 else OUTPUT_LIMIT
        end = scrubber.Tail(scrubber.known, limit)
        before = b""
        for chunk in iter(lambda: os.read(descriptor, scrubber.CHUNK), b""):
            end.feed(chunk)
            self.note_files(before + chunk)
            before = chunk[-_LONGEST_WARNING:]
        end.finish()
        masked = end.text().encode("utf-8")
        self._allowance -= len(masked)
        return masked

    def note_files(self, said):
        # type: (bytes) -> None
        """Notes .rpmnew files in unmasked output, since a secret's value may be part of a path."""
        self.set_aside.update(str(p.decode("utf-8", "replace")) for p in _SET_ASIDE.findall(said))

    def intercept(self, callback_class, scratch):
        # type: (Any, str) -> None
        """Makes dnf 4 or yum get script output through `read`, so that their logs are masked."""
        tempfile.tempdir = scratch  # They collect it in a named file, which a kill would leave.
        callback_class._scriptOutput = lambda own: self.read(own._readpipe.fileno()) or None

    def output(self, package, text):
        # type: (str, str) -> None
        """Records what a script printed. The package is given by its name or its NEVRA."""
        name = self._key(package)
        if text:
            heading = "" if name in self._output or not name else "%s:\n" % name
            self.printed = tail(self.printed + heading + text, TRANSCRIPT_LIMIT)
            self._output[name] = tail(self._output.get(name, "") + text)

    def error(self, package, message, late=False):
        # type: (str, str, bool) -> None
        """Records an error. A script is `late` if its failure leaves the packages in place."""
        self._errors.append((self._key(package), message, late))

    def refusal(self, message, kind="failed"):
        # type: (str, FaultKind) -> None
        """Records that the manager gave up, and blames the packages that its message names."""
        text = message.strip()
        lines = [(self._mentioned(line), line.strip()) for line in text.splitlines()]
        faults = [
            Fault("clash" if "conflicts" in line else kind, names, line)
            for names, line in lines
            if names
        ]
        # rpm lists every package from the one that fills the disk onwards.
        full = [fault for fault in faults if _DISK_FULL.search(fault.message)]
        self._refusals += full[:1] or faults[:200] or [Fault(kind, [], tail(text))]

    def faults(self):
        # type: () -> List[Fault]
        """Returns the scripts' errors, and the refusals that say more than those."""
        scripts = []
        for name, message, late in self._errors:
            told = (message + "\n" + self._output.get(name, "")).strip()
            if late and self._refusals:  # The native command fails too.
                blamed = [name] if name else sorted(self._names.values())
                scripts.append(Fault("trigger", blamed, told))
            else:
                kind = "script" if "script" in message else "failed"
                scripts.append(Fault(kind, [name] if name else [], told))
        return scripts + [fault for fault in self._refusals if fault.packages or not scripts]

    def _key(self, package):
        # type: (str) -> Optional[str]
        return self._keys.get(package) or self._names.get(package)

    def _mentioned(self, line):
        # type: (str) -> List[str]
        names = [self._keys[word] for word in words_of(line) if word in self._keys]
        return sorted(set(names), key=names.index)
