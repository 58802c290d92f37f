"""Builds the files of a release once for each state of the source, for the tests to share."""

import shutil
from functools import cache

from containers import images
from tools.release import artefacts, bundled


@cache
def build():
    """Returns a folder with the release of the source as it is now."""
    recipes = sorted(path for path in bundled.REQUIREMENTS.parent.iterdir() if path.is_file())
    version = images.digest(images.wheel().parent.name, [path.read_bytes() for path in recipes])
    folder = images.CACHE / f"dist-{version}"
    downloads = images.CACHE / f"libraries-{images.digest(bundled.REQUIREMENTS.read_text())}"
    with images.exclusively("dist"):
        if not folder.exists():
            for outdated in images.CACHE.glob("dist-*"):
                shutil.rmtree(outdated)
            draft = folder.with_suffix(".draft")
            draft.mkdir()
            artefacts.build(draft, downloads)
            draft.rename(folder)
    return folder
