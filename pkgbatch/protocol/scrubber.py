"""A scrubber masks secrets in what other programs print. Each session and worker has one."""

import binascii
import json
import os
import re

from pkgbatch.protocol.secret import MASK, Secret

MYPY = False
if MYPY:
    from typing import AnyStr, Collection, Iterable, Iterator, List, Set, Tuple, Union

SHORTEST = 4
"""Masking a shorter value would spoil the output, and the gaps would give the value away."""
CHUNK = 2**16

_MASK = MASK.encode("ascii")


class Scrubber(object):
    def __init__(self):
        # type: () -> None
        self._secrets = set()  # type: Set[Secret]
        self._texts = set()  # type: Set[str]
        self._bytes = set()  # type: Set[bytes]

    def __iter__(self):
        # type: () -> Iterator[Secret]
        return iter(self._secrets)

    def __len__(self):
        # type: () -> int
        return len(self._secrets)

    def add(self, secrets):
        # type: (Iterable[Secret]) -> None
        for secret in set(secrets) - self._secrets:
            for spelling in _spellings(secret.reveal()):
                self._secrets.add(secret)
                self._texts.add(spelling)
                self._bytes.add(_encoded(spelling))

    def mask(self, text):
        # type: (AnyStr) -> AnyStr
        """Masks the text. Call it before you cut or escape, since half a secret is not known."""
        if isinstance(text, bytes):
            return _MASK.join(_gaps(text, _spans(text, self._bytes)))
        return MASK.join(_gaps(text, _spans(text, self._texts)))

    def stream(self):
        # type: () -> MaskedStream
        return MaskedStream(self._bytes)


class MaskedStream(object):
    """A stream masks output in chunks. It holds back only what may be the start of a secret."""

    def __init__(self, secrets):
        # type: (Collection[bytes]) -> None
        self._secrets = secrets
        self._held = b""
        self._masked = 0
        """This counts the held bytes that belong to a mask which has already been given out."""

    def feed(self, chunk):
        # type: (bytes) -> bytes
        data = self._held + chunk
        return self._release(data, min([len(data)] + [_start(data, s) for s in self._secrets]))

    def finish(self):
        # type: () -> bytes
        return self._release(self._held, len(self._held))

    def _release(self, data, cut):
        # type: (bytes, int) -> bytes
        begun = [(0, self._masked)] if self._masked else []
        spans = _merged(begun + [span for span in _spans(data, self._secrets) if span[0] < cut])
        self._held = data[cut:]
        self._masked = max(spans[-1][1] - cut, 0) if spans else 0
        return _MASK.join(_gaps(data[:cut], spans)[len(begun) :])


class Tail(object):
    """A tail keeps the masked end of an output of any length."""

    def __init__(self, scrubber, limit):
        # type: (Scrubber, int) -> None
        self._stream = scrubber.stream()
        self._limit = limit
        self._kept = bytearray()

    def feed(self, chunk):
        # type: (bytes) -> bytes
        """Returns what may be shown by now."""
        return self._keep(self._stream.feed(chunk))

    def finish(self):
        # type: () -> bytes
        return self._keep(self._stream.finish())

    def text(self):
        # type: () -> str
        text = self._kept[-self._limit - 1 :].decode("utf-8", "replace")
        return _without_first_word(text) if len(self._kept) > self._limit else text

    def _keep(self, masked):
        # type: (bytes) -> bytes
        self._kept += masked
        if len(self._kept) > 2 * self._limit:
            del self._kept[: -self._limit - 1]
        return masked


def read_tail(descriptor, limit):
    # type: (int, int) -> str
    """Returns the masked end of a worker's file, without the space around it."""
    os.lseek(descriptor, 0, os.SEEK_SET)
    tail = Tail(known, limit)
    for chunk in iter(lambda: os.read(descriptor, CHUNK), b""):
        tail.feed(chunk)
    tail.finish()
    return tail.text().strip()


def end_of(masked, limit):
    # type: (str, int) -> str
    return masked if len(masked) <= limit else _without_first_word(masked[-limit:])


def _without_first_word(text):
    # type: (str) -> str
    """Drops a word that was cut, since it may be the rest of an undeclared password in a URL."""
    return "... " + "".join(text.split(None, 1)[1:])


def _spellings(value):
    # type: (str) -> Set[str]
    """Each line counts by itself too: a log puts a prefix before it, and a terminal adds a CR."""
    whole = value.strip()
    if len(whole) < SHORTEST:
        return set()
    lines = [line.strip() for line in whole.splitlines()]
    long_lines = {line for line in lines if len(line) >= SHORTEST}
    quoted = {spelling for line in long_lines for spelling in _quoted(line)}
    return long_lines.union(quoted, _in_base64(whole), [whole, whole.replace("\n", "\r\n")])


def _quoted(line):
    # type: (str) -> Iterator[str]
    """Yields the line as `set -x`, error messages, JSON and URLs write it."""
    for apostrophe in ("'\\''", "'\"'\"'", "\\'"):
        yield line.replace("'", apostrophe)
    # bash escapes these in a bare word, between double quotes, and in a pattern.
    for special in (r"[^\w/.:=@%+-]", r'["$`\\]', "."):
        yield re.sub(special, lambda found: "\\" + found.group(), line)
    for ascii_only in (True, False):
        yield json.dumps(line, ensure_ascii=ascii_only)[1:-1]
    yield re.sub(r"[^A-Za-z0-9_.~-]+", lambda found: percent_encoded(found.group()), line)


def _in_base64(value):
    # type: (str) -> Iterator[str]
    """Yields the value as in a header that `curl -v` shows, in each of three alignments."""
    for shift, mixed in enumerate((0, 2, 3)):
        data = b"\0" * shift + _encoded(value)
        own = binascii.b2a_base64(data)[mixed : len(data) * 4 // 3]
        if len(own) >= SHORTEST:
            yield str(own.decode())


def percent_encoded(text):
    # type: (Union[str, bytes]) -> str
    """Encodes every byte, without `urllib.parse`, which Python 2 lacks."""
    return "".join("%%%02X" % byte for byte in bytearray(_encoded(text)))


def _encoded(text):
    # type: (Union[str, bytes]) -> bytes
    if isinstance(text, bytes):  # This is so on Python 2.
        return text
    return text.encode("utf-8", "surrogateescape")


def _spans(text, secrets):
    # type: (AnyStr, Iterable[AnyStr]) -> List[Tuple[int, int]]
    """Every occurrence is found in the original, so masking one secret cannot hide another."""
    spans = []
    for secret in secrets:
        start = text.find(secret)
        while start >= 0:
            end = start + len(secret)
            spans.append((start, end))
            overlapping = text.rfind(secret, start + 1, end + len(secret) - 1)
            start = overlapping if overlapping >= 0 else text.find(secret, end)
    return _merged(spans)


def _merged(spans):
    # type: (Iterable[Tuple[int, int]]) -> List[Tuple[int, int]]
    merged = []  # type: List[Tuple[int, int]]
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _gaps(text, spans):
    # type: (AnyStr, List[Tuple[int, int]]) -> List[AnyStr]
    starts = [0] + [end for _, end in spans]
    ends = [start for start, _ in spans] + [len(text)]
    return [text[start:end] for start, end in zip(starts, ends)]


def _start(data, secret):
    # type: (bytes, bytes) -> int
    """Returns where the longest end of the data begins that could grow into the secret."""
    start = data.find(secret[:1], max(len(data) - len(secret) + 1, 0))
    while start >= 0 and not secret.startswith(data[start:]):
        start = data.find(secret[:1], start + 1)
    return start if start >= 0 else len(data)


known = Scrubber()
"""This is a worker's own scrubber. The session's secrets come with each call."""
