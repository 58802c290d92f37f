"""Checksums of files, written as `sha256:...`."""

from __future__ import annotations

import os


def checksum_of(path: str | os.PathLike[str], algorithm: str = "sha256") -> str:
    import hashlib  # it loads OpenSSL, which most runs do not need

    digest = hashlib.new(algorithm)
    with open(path, "rb") as stream:
        while block := stream.read(2**20):
            digest.update(block)
    return f"{algorithm}:{digest.hexdigest()}"
