"""Reads what dpkg and the package scripts print, for progress, for blame and for the record.

`do_install` holds the interpreter's lock, so a child process does the reading. The worker itself
installs, because it is the one that holds dpkg's lock.
"""

import os
import re
from typing import IO, Callable, Dict, List, Optional, Tuple

from pkgbatch.workers.answers import TRANSCRIPT_LIMIT, tail
from pkgbatch.workers.apt.database import key_of
from pkgbatch.workers.apt.terminal_log import TerminalLog
from pkgbatch.workers.protocol import Fault, Reply, Transcript
from pkgbatch.workers.record import decode, encode
from pkgbatch.workers.runtime import channel

_END = b"\n\0pkgbatch: end of transcript\n"
_STATUS = re.compile(r"pm(?:status|error|conffile):(\S+?):(\d+(?:\.\d+)?):")
_HEADING = re.compile(r"Preparing to unpack |Setting up |Removing |Purging |Processing triggers ")
_ERROR = re.compile(r"dpkg: error processing (?:package|archive) (.+?) \(--\w[\w-]*\):")
_CLASH = re.compile(r"trying to overwrite .*, which is also in package (\S+)")
_SCRIPT = re.compile(r" script subprocess| subprocess .* script")
_SETTING_UP = re.compile(r"Setting up (\S+) ")
_CONFIGURATION = re.compile(r"Configuration file '(/.*?)'")
_LINE_LIMIT = 2**16


def _key(qualified: str) -> str:
    name, _, arch = qualified.partition(":")
    return key_of(name, arch)


class _Reader:
    def __init__(self, archives: Dict[str, str], log: TerminalLog) -> None:
        self._archives, self._log = archives, log
        self._output = bytearray()
        self._configuring = ""
        self._set_aside: Dict[str, List[str]] = {}
        self._passage = ""
        self._culprit: Optional[str] = None
        self.faults: List[Fault] = []
        self.last_words = ""

    def read(self, stream: IO[bytes]) -> Transcript:
        self._log.begin()
        for raw in iter(lambda: stream.readline(_LINE_LIMIT), b""):
            if raw == _END[1:]:
                break
            line = raw.decode(errors="replace")
            status = _STATUS.match(line)
            if status:
                package = status.group(1).split(":")[0].replace("dpkg-exec", "")
                channel.progress("install", package, float(status.group(2)) / 100)
            else:
                self._log.write(raw)
                self._output += raw
                del self._output[: -2 * TRANSCRIPT_LIMIT]
                self._add(line)
                self._note_configuration(line)
        self._close()
        self._log.end()
        output = tail(self._output.decode(errors="replace"), TRANSCRIPT_LIMIT)
        there = {k: list(filter(os.path.exists, paths)) for k, paths in self._set_aside.items()}
        return Transcript(output, there)

    def _note_configuration(self, line: str) -> None:
        package, file = _SETTING_UP.match(line), _CONFIGURATION.match(line)
        if package:
            self._configuring = _key(package.group(1))
        elif file:
            self._set_aside.setdefault(self._configuring, []).append(f"{file.group(1)}.dpkg-dist")

    def _add(self, line: str) -> None:
        if _HEADING.match(line) or (self._culprit is not None and not line.startswith(" ")):
            self._close()
        self._passage = tail(self._passage + line)
        error = _ERROR.search(line)
        if error:
            self._culprit = self._package(error.group(1))

    def _package(self, subject: str) -> str:
        if "/" not in subject:
            return _key(subject)
        # For a long list apt hands dpkg a directory of links called NN-ARCHIVE.
        name = os.path.basename(subject)
        by_name = {os.path.basename(path): key for path, key in self._archives.items()}
        return (
            self._archives.get(subject)
            or by_name.get(name.partition("-")[2])
            or by_name.get(name, "")
        )

    def _close(self) -> None:
        if self._culprit is not None:
            packages = [self._culprit] if self._culprit else []
            clash = _CLASH.search(self._passage)
            packages += [_key(clash.group(1))] if clash else []
            kind = "clash" if clash else "script" if _SCRIPT.search(self._passage) else "failed"
            self.faults.append(Fault(kind, packages, self._passage.strip()))
            self._passage, self._culprit = "", None
        self.last_words = self._passage
        self._passage = ""


def record(
    action: Callable[[int], Optional[str]], archives: Dict[str, str], log: TerminalLog
) -> Tuple[List[Fault], Transcript]:
    """Run `action(status_descriptor)`, which returns an error or None, and list what went wrong."""
    source, sink = os.pipe()
    answer_source, answer_sink = os.pipe()
    child = os.fork()
    if not child:
        try:
            os.close(sink)
            os.close(answer_source)
            reader = _Reader(archives, log)
            transcript = reader.read(open(source, "rb"))  # noqa: SIM115
            with open(answer_sink, "wb") as answer:
                answer.write(encode(Reply((reader.faults, reader.last_words, transcript))))
        finally:
            os._exit(0)
    os.close(source)
    os.close(answer_sink)

    usual = os.dup(2)
    try:
        os.dup2(sink, 1)
        os.dup2(sink, 2)
        error = action(sink)
    finally:
        os.dup2(usual, 1)
        os.dup2(usual, 2)
        os.close(usual)
        os.write(sink, _END)  # a daemon that a script started may hold the pipe open for ever
        os.close(sink)
    with open(answer_source, "rb") as answer:
        line = answer.read()
    os.waitpid(child, 0)
    faults, last_words, transcript = decode(line).result if line else ((), "", Transcript())
    if error and not faults:
        faults = [Fault("failed", [], f"{last_words}{error}".strip())]
    return list(faults), transcript
