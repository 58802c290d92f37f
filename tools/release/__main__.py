"""`python -m tools.release FOLDER`."""

import shutil
import sys

from tools.release.artefacts import build

shutil.copytree(build(), sys.argv[1], dirs_exist_ok=True)
