"""Starts a worker: `python -I launch.py MANAGER`, with requests on stdin and replies on stdout."""

from __future__ import absolute_import

import importlib
import os
import sys
import types

PACKAGE = "pkgbatch_workers"


def main():
    # type: () -> None
    here = os.path.dirname(os.path.abspath(__file__))
    # Python 2 has no -I, and our `apt` and `rpm` folders must not hide the real bindings.
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(here)]
    # A package of its own, since the system's Python may be too old to import pkgbatch.
    package = types.ModuleType(PACKAGE)
    package.__path__ = [here]
    sys.modules[PACKAGE] = package
    importlib.import_module(PACKAGE + ".server").serve("%s.%s.manager" % (PACKAGE, sys.argv[1]))


if __name__ == "__main__":
    main()
