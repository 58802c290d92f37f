"""Workers run under whatever Python the system has."""

import ast

from containers import images
from containers.podman import LIMITS, PODMAN, call

WORKERS = images.ROOT / "pkgbatch" / "workers"


def test_every_worker_has_the_syntax_of_python_3_6():
    for path in WORKERS.rglob("*.py"):
        source = path.read_text()
        assert ast.parse(source, path, feature_version=(3, 6)).body
        assert "import annotations" not in source


def test_the_yum_worker_compiles_on_python_2_7_and_its_shared_modules_import():
    program = """
import glob, importlib, sys
sys.dont_write_bytecode = True
sys.path.insert(0, "/source")
shared = glob.glob("/source/workers/*.py") + glob.glob("/source/workers/rpm/*.py")
for path in shared + glob.glob("/source/workers/yum3/*.py"):
    compile(open(path).read(), path, "exec")
for path in shared:
    importlib.import_module(path[len("/source/"):-3].replace("/", "."))
print(sys.version_info[:2])
"""
    image, volume = images.bootstrap("bullseye", "python2.7"), f"{WORKERS}:/source/workers:ro"
    run = [*PODMAN, "run", "--rm", "--network=none", *LIMITS, f"--volume={volume}", image]
    assert call(*run, "python2.7", "-c", program) == "(2, 7)\n"
