"""`python -m containers.packaging FOLDER`."""

import shutil
import sys

from containers.packaging.artefacts import build

shutil.copytree(build(), sys.argv[1], dirs_exist_ok=True)
