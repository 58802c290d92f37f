"""Workers run under whatever Python the system has."""

import ast
import re

from containers import images
from containers.podman import LIMITS, PODMAN, call

OLD_PYTHON = ("workers", "protocol", "filesystem")
SOURCE = images.ROOT / "pkgbatch"
PLUGINS = images.ROOT / "pkgbatch" / "integrations" / "ansible" / "plugins"


def test_the_workers_the_ansible_module_and_the_starter_have_the_syntax_of_python_3_6():
    workers = (path for name in OLD_PYTHON for path in (SOURCE / name).rglob("*.py"))
    for path in [*workers, *PLUGINS.glob("module*/*.py"), images.ROOT / "tools/release/start.py"]:
        source = path.read_text()
        assert ast.parse(source, path, feature_version=(3, 6)).body
        assert "import annotations" not in source
        assert not re.search(r"^[^#\n]*\b(list|dict|set|tuple)\[", source, re.MULTILINE), path
        if not {"apt", "dnf4", "dnf5"} & set(path.parts):
            assert not re.search(r"next\((filter|map|zip)\(", source), "Python 2 returns a list"


def test_the_yum_worker_compiles_on_python_2_7_and_its_shared_modules_import():
    program = """
import importlib, os, sys, types
sys.dont_write_bytecode = True
sys.modules["pkgbatch"] = types.ModuleType("pkgbatch")
sys.modules["pkgbatch"].__path__ = ["/pkgbatch"]
for top in ("protocol", "filesystem", "workers"):
    for folder, folders, names in os.walk("/pkgbatch/" + top):
        folders[:] = set(folders) - {"apt", "dnf4", "dnf5"}
        for path in (os.path.join(folder, name) for name in names if name.endswith(".py")):
            compile(open(path).read(), path, "exec")
            if not folder.endswith("/yum3"):  # These need yum, which the image lacks.
                importlib.import_module(path[1:-3].replace("/", "."))
assert "pkgbatch.workers.rpm.solving.solver" in sys.modules
from pkgbatch.protocol import records
from pkgbatch.protocol import encoding
call = records.Call("solve", {"wants": (records.Want("name", "jq", hold=True),)})
assert encoding.decode(encoding.encode(call)) == call
print(sys.version_info[:2])
"""
    image, volume = images.bootstrap("bullseye", "python2.7"), f"{SOURCE}:/pkgbatch:ro"
    run = [*PODMAN, "run", "--rm", "--network=none", *LIMITS, f"--volume={volume}", image]
    assert call(*run, "python2.7", "-c", program) == "(2, 7)\n"
