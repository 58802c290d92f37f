"""This module tells OpenPGP public keys apart and merges them, since many hosts have no gpg."""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping

Keys = Mapping[str, bytes]
"""Maps the fingerprint of each primary key to its packets."""

_ARMOUR = re.compile(rb"-----BEGIN PGP [A-Z ]+-----(.*?)-----END", re.DOTALL)
_BASE64_LINE = re.compile(rb"^[ \t]*([A-Za-z0-9+/]+=*|=+)\s*$", re.MULTILINE)
_SIGNATURE, _SECRET_KEY, _PUBLIC_KEY, _SECRET_SUBKEY, _TRUST, _SUBKEY = 2, 5, 6, 7, 12, 14
_REVOCATION = b"\x20"
_SUBKEY_REVOCATION = b"\x28"


def read(data: bytes) -> Keys:
    """Reads an armoured or a binary file. Raises `ValueError`."""
    blocks = [b"".join(_BASE64_LINE.findall(block)) for block in _ARMOUR.findall(data)]
    copies: list[tuple[str, list[bytes]]] = []
    has_secret = False
    try:
        for tag, packet, body in _packets(b"".join(map(base64.b64decode, blocks)) or data):
            if has_secret := tag in (_SECRET_KEY, _SECRET_SUBKEY):
                break
            if tag == _PUBLIC_KEY:
                copies.append((_fingerprint(body), []))
            if tag != _TRUST:
                copies[-1][1].append(packet)
    except (IndexError, ValueError):
        copies = []
    if has_secret:
        raise ValueError("it holds a secret key; export the public one")
    if not copies:
        raise ValueError("it is not an OpenPGP public key, as `gpg --export` writes")
    return merged({fingerprint: b"".join(packets)} for fingerprint, packets in copies)


def merged(keyrings: Iterable[Keys]) -> Keys:
    """Unites the copies of each key as gpg does, so that an old copy cannot undo a revocation."""
    united: dict[str, bytes] = {}
    for keyring in keyrings:
        for name, key in keyring.items():
            united[name] = _unite(united[name], key) if name in united else key
    return united


def _unite(old: bytes, new: bytes) -> bytes:
    """A key is a row of parts: itself, its user ids and its subkeys, each with its signatures."""
    parts: dict[tuple[int, bytes], dict[bytes, bytes]] = {}
    for tag, packet, body in _packets(old + new):
        if tag != _SIGNATURE:
            part = parts.setdefault((tag, body), {})
        part.setdefault(body, packet)
    subkeys_last = sorted(parts, key=lambda name: name[0] == _SUBKEY)
    return b"".join(packet for name in subkeys_last for packet in parts[name].values())


def is_revoked(key: bytes) -> bool:
    """Tells whether the whole key is revoked. The managers check that the revocation is valid."""
    return any(tag == _SIGNATURE and body[1:2] == _REVOCATION for tag, _, body in _packets(key))


def has_revocation(key: bytes) -> bool:
    """Tells whether the key, or any of its subkeys, is revoked."""
    kinds = (body[1:2] for tag, _, body in _packets(key) if tag == _SIGNATURE)
    return any(kind in (_REVOCATION, _SUBKEY_REVOCATION) for kind in kinds)


def armoured(key: bytes, comment: str) -> str:
    """Each key needs a block of its own, since rpm reads only the first key of one."""
    return (
        f"-----BEGIN PGP PUBLIC KEY BLOCK-----\nComment: {comment}\n\n"
        f"{base64.encodebytes(key).decode()}={base64.b64encode(_crc24(key)).decode()}\n"
        "-----END PGP PUBLIC KEY BLOCK-----\n"
    )


def _packets(data: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """Yields each packet's tag, whole bytes and body, by RFC 9580, section 4.2."""
    start = 0
    while start < len(data):
        first, second = data[start], data[start + 1]
        if first < 0x80:
            raise ValueError
        if first < 0xC0:
            tag, head = first >> 2 & 0x0F, 1 + (1, 2, 4)[first & 3]
            size = int.from_bytes(data[start + 1 : start + head], "big")
        elif second < 192:
            tag, head, size = first & 0x3F, 2, second
        elif second < 224:
            tag, head, size = first & 0x3F, 3, (second - 192 << 8) + data[start + 2] + 192
        else:
            tag, head, size = first & 0x3F, 6, int.from_bytes(data[start + 2 : start + 6], "big")
        end = start + head + size
        if end > len(data):
            raise ValueError
        yield tag, data[start:end], data[start + head : end]
        start = end


def _fingerprint(body: bytes) -> str:
    if body[0] == 6:
        return hashlib.sha256(b"\x9b" + len(body).to_bytes(4, "big") + body).hexdigest().upper()
    if body[0] != 4 or len(body) > 0xFFFF:
        raise ValueError
    return hashlib.sha1(b"\x99" + len(body).to_bytes(2, "big") + body).hexdigest().upper()


def _crc24(data: bytes) -> bytes:
    crc = 0xB704CE
    for byte in data:
        crc ^= byte << 16
        for _ in range(8):
            crc = crc << 1 ^ (0x1864CFB if crc & 0x800000 else 0)
    return crc.to_bytes(3, "big")
