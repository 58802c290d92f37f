"""This is the `__main__` of the single file. It unpacks pkgbatch if need be, and runs it."""

import sys

import unpacker

_DIGEST = "@DIGEST@"


def _start() -> int:
    python = "{}.{}".format(*sys.version_info)
    try:
        folder = unpacker.unpacked(_DIGEST, python) or unpacker.unpack(sys.path[0], _DIGEST, python)
    except unpacker.BundleError as error:
        print(f"error: {error}", file=sys.stderr)
        return 3
    sys.path[0] = folder
    from pkgbatch.cli.main import main

    return main()


sys.exit(_start())
