"""This is the `__main__` of the single file, the .deb and the .rpm. It must run on Python 3.6."""

import os
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from typing import List

import pythons
import unpacker

_DIGEST = "@DIGEST@"


def _import_path(program: str) -> List[str]:
    """Returns the folders of pkgbatch and its libraries, unless it hands over to another Python."""
    part = pythons.part_for(EXTENSION_SUFFIXES[0])
    if not part:
        better = pythons.choose().path
        if better != sys.executable:
            os.execv(better, [better, "-I", "--", program, *sys.argv[1:]])
    if os.path.isdir(program):
        return [program, os.path.join(program, part)] if part else [program]
    return [unpacker.unpacked(_DIGEST, part) or unpacker.unpack(program, _DIGEST, part)]


def _start() -> int:
    try:
        sys.path[:1] = _import_path(sys.path[0])
    except (pythons.NoPythonError, unpacker.BundleError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 3
    from pkgbatch.cli.main import main

    return main()


sys.exit(_start())
