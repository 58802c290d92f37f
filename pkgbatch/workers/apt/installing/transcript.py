"""This module reads what dpkg and the scripts print, to report progress and to assign blame.

`do_install` holds the interpreter's lock, so a child process does the reading. The worker itself
installs, because it is the one that holds dpkg's lock.
"""

import os
import re
import shutil
import time
from contextlib import suppress
from typing import IO, Callable, Dict, Iterator, List, Match, Optional, Tuple

import apt_pkg

from pkgbatch.protocol import scrubber
from pkgbatch.protocol.encoding import decode, encode
from pkgbatch.protocol.records import Fault, Reply, Transcript
from pkgbatch.workers.apt.database.dpkg import key_of_qualified
from pkgbatch.workers.replies import OUTPUT_LIMIT, TRANSCRIPT_LIMIT
from pkgbatch.workers.runtime import channel

_END = b"\n\0pkgbatch: end of transcript\n"
# apt may write its status in the middle of a script's line, and so in the middle of a secret.
_STATUS = re.compile(rb"pm(?:status|error|conffile):(\S+?):(\d+(?:\.\d+)?):.*\n")
_HEADING = re.compile(r"Preparing to unpack |Setting up |Removing |Purging |Processing triggers ")
_ERROR = re.compile(r"dpkg: error processing (?:package|archive) (.+?) \(--\w[\w-]*\):")
_CLASH = re.compile(r"trying to overwrite .*, which is also in package (\S+)")
_SCRIPT = re.compile(r" script subprocess| subprocess .* script")
_SETTING_UP = re.compile(r"Setting up (\S+) ")
_CONFIGURATION = re.compile(r"Configuration file '(/.*?)'")
_CUES = b"""
    Preparing Setting Removing Purging Processing dpkg: overwrite subprocess Configuration
""".split()
"""Output without any of these words matches no pattern above, and is not read by the line."""


def _blocks(descriptor: int) -> Iterator[bytes]:
    """Yields whole lines as they come, up to the end mark. A very long line comes in parts."""
    rest = b""
    for chunk in iter(lambda: os.read(descriptor, scrubber.CHUNK), b""):
        data, ended, _ = (rest + chunk).partition(_END[1:])
        cut = data.rfind(b"\n") + 1
        cut = len(data) if len(data) - cut > scrubber.CHUNK else cut
        yield data[:cut]
        rest = data[cut:]
        if ended:
            break
    yield rest


class TerminalLog:
    """Writes one entry of term.log, which apt fills only from a terminal. It ignores errors."""

    def __init__(self) -> None:
        self._path = apt_pkg.config.find_file("Dir::Log::Terminal")
        self._stream: Optional[IO[bytes]] = None

    def begin(self) -> None:
        with suppress(OSError, LookupError):
            new = not os.path.exists(self._path)
            descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o640)
            self._stream = open(descriptor, "wb", buffering=0)  # noqa: SIM115
            if new:
                shutil.chown(self._path, group="adm")
        self.write(time.strftime("\nLog started: %F  %T\n").encode())

    def write(self, masked: bytes) -> None:
        if self._stream:
            with suppress(OSError):
                self._stream.write(masked)

    def end(self) -> None:
        self.write(time.strftime("Log ended: %F  %T\n").encode())


class _Passage:
    """Holds what was printed about one package. Its facts are read before anything is masked."""

    def __init__(self) -> None:
        self.said = scrubber.Tail(scrubber.known, OUTPUT_LIMIT)
        self.culprit: Optional[str] = None
        self.rivals: List[str] = []
        self.blames_script = False


class _TranscriptReader:
    """Cuts the output into passages, and turns each that has an error of dpkg's into a fault."""

    def __init__(self, archives: Dict[str, str], log: TerminalLog) -> None:
        self._archives = archives
        self._log = log
        self._configuring = ""
        self._set_aside: Dict[str, List[str]] = {}
        self._passage = _Passage()
        self.faults: List[Fault] = []
        self.last_words = ""

    def read(self, descriptor: int) -> Transcript:
        """Reads to the end mark, and copies the masked output to term.log as it comes."""
        self._log.begin()
        output = scrubber.Tail(scrubber.known, TRANSCRIPT_LIMIT)
        for block in _blocks(descriptor):
            printed = _STATUS.sub(_report_progress, block)
            self._log.write(output.feed(printed))
            if self._passage.culprit is None and not any(word in printed for word in _CUES):
                self._passage.said.feed(printed)
                continue
            for line in printed.splitlines(True):
                self._add(line)
        self._close()
        self._log.write(output.finish())
        self._log.end()
        there = {k: list(filter(os.path.exists, paths)) for k, paths in self._set_aside.items()}
        return Transcript(output.text(), there)

    def _note_configuration(self, line: str) -> None:
        package, file = _SETTING_UP.match(line), _CONFIGURATION.match(line)
        if package:
            self._configuring = key_of_qualified(package.group(1))
        elif file:
            self._set_aside.setdefault(self._configuring, []).append(f"{file.group(1)}.dpkg-dist")

    def _add(self, raw: bytes) -> None:
        line = raw.decode(errors="replace")
        if _HEADING.match(line) or (self._passage.culprit is not None and line[0] != " "):
            self._close()
        passage = self._passage
        error = _ERROR.search(line)
        clash = _CLASH.search(line)
        passage.said.feed(raw)
        passage.blames_script |= bool(_SCRIPT.search(line))
        if error:
            passage.culprit = self._package(error.group(1))
        if clash:
            passage.rivals = [key_of_qualified(clash.group(1))]
        self._note_configuration(line)

    def _package(self, subject: str) -> str:
        """Returns the key for the package or the archive that an error of dpkg's names."""
        if "/" not in subject:
            return key_of_qualified(subject)
        # For a long list apt hands dpkg a directory of links called NN-ARCHIVE.
        name = os.path.basename(subject)
        by_name = {os.path.basename(path): key for path, key in self._archives.items()}
        unnumbered = name.partition("-")[2]
        return self._archives.get(subject) or by_name.get(unnumbered) or by_name.get(name, "")

    def _close(self) -> None:
        """Ends the current passage, and records its fault, if it has one."""
        passage, self._passage = self._passage, _Passage()
        passage.said.finish()
        self.last_words = passage.said.text()
        if passage.culprit is not None:
            packages = ([passage.culprit] if passage.culprit else []) + passage.rivals
            kind = "clash" if passage.rivals else "script" if passage.blames_script else "failed"
            self.faults.append(Fault(kind, packages, self.last_words.strip()))
            self.last_words = ""


def _report_progress(status: Match[bytes]) -> bytes:
    package = status.group(1).decode(errors="replace").split(":")[0].replace("dpkg-exec", "")
    channel.progress("install", package, float(status.group(2)) / 100)
    return b""


def record(
    action: Callable[[int], Optional[str]], archives: Dict[str, str], log: TerminalLog
) -> Tuple[List[Fault], Transcript]:
    """Runs `action(status_descriptor)` and captures all output. The action returns any error."""
    source, sink = os.pipe()
    answer_source, answer_sink = os.pipe()
    child = os.fork()
    if not child:
        try:
            os.close(sink)
            os.close(answer_source)
            reader = _TranscriptReader(archives, log)
            transcript = reader.read(source)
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
        os.write(sink, _END)  # A daemon that a script started may hold the pipe open for ever.
        os.close(sink)
    with open(answer_source, "rb") as answer:
        line = answer.read()
    os.waitpid(child, 0)
    faults, last_words, transcript = decode(line).result if line else ((), "", Transcript())
    if error and not faults:
        faults = [Fault("failed", [], f"{last_words}{error}".strip())]
    return list(faults), transcript
