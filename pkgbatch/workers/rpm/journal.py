"""Collects what rpm says during a commit, and works out whom it is about."""

from __future__ import absolute_import

import re

from pkgbatch.workers.answers import TRANSCRIPT_LIMIT, tail, words_of
from pkgbatch.workers.protocol import Fault
from pkgbatch.workers.rpm.package import key, label, spellings
from pkgbatch.workers.runtime import channel

MYPY = False
if MYPY:
    from typing import Dict, List, Optional, Tuple

    from pkgbatch.workers.protocol import FaultKind
    from pkgbatch.workers.rpm.package import Rpm

_DISK_FULL = re.compile(r"needs \S+ (more space|more inodes|on the)")


class Journal(object):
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
        self._errors = []  # type: List[Tuple[Optional[str], str, bool]]
        self._refusals = []  # type: List[Fault]

    def progress(self, name, fraction):
        # type: (str, float) -> None
        self.started = True
        channel.progress("install", name, fraction)

    def output(self, package, text):
        # type: (str, str) -> None
        """A script of the package, given by its name or its NEVRA, printed this."""
        name = self._key(package)
        if text:
            heading = "" if name in self._output or not name else "%s:\n" % name
            self.printed = tail(self.printed + heading + text, TRANSCRIPT_LIMIT)
            self._output[name] = tail(self._output.get(name, "") + text)

    def error(self, package, message, late=False):
        # type: (str, str, bool) -> None
        """A script is `late` if its failure leaves the transaction's packages in place."""
        self._errors.append((self._key(package), message, late))

    def refusal(self, message, kind="failed"):
        # type: (str, FaultKind) -> None
        """The manager gave up, with a message that may name packages."""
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
        scripts = []
        for name, message, late in self._errors:
            told = (message + "\n" + self._output.get(name, "")).strip()
            if late and self._refusals:  # the native command fails too
                scripts.append(
                    Fault("trigger", [name] if name else sorted(self._names.values()), told)
                )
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
