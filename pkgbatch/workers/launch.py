"""This script starts a worker: `python -I launch.py MODULE LIFELINE SIGNAL`. See `server.serve`."""

import importlib
import os
import sys
import types


def main():
    # type: () -> None
    here = os.path.dirname(os.path.abspath(__file__))
    # Python 2 has no -I, and our `apt` and `rpm` folders must not hide the real bindings.
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(here)]
    # An empty package stands in, since this Python may be too old to import the real one.
    package = sys.modules["pkgbatch"] = types.ModuleType("pkgbatch")
    package.__path__ = [os.path.dirname(here)]
    if sys.version_info < (3,):  # yum mixes `str` and `unicode`, and so do its errors.
        reload(sys).setdefaultencoding("utf-8")  # noqa: F821
    importlib.import_module("pkgbatch.workers.runtime.server").serve(*sys.argv[1:])


if __name__ == "__main__":
    main()
