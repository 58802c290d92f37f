"""Builds a release: `python -m tools.release FOLDER`."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from tools.release import artefacts

parser = argparse.ArgumentParser(prog="python -m tools.release")
parser.add_argument("folder", type=Path, help="where to put the release's files")
folder = parser.parse_args().folder
if missing := [program for program in ("dpkg-deb", "rpmbuild") if not shutil.which(program)]:
    sys.exit(f"error: cannot find {' or '.join(missing)}; install the packages dpkg and rpm")
# The folder gets nothing unless every file was built.
with tempfile.TemporaryDirectory() as built, tempfile.TemporaryDirectory() as downloads:
    artefacts.build(Path(built), Path(downloads))
    folder.mkdir(parents=True, exist_ok=True)
    for file in sorted(Path(built).iterdir()):
        print(shutil.copy(file, folder))
