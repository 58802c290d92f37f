"""Builds the files of a release once for each state of the source, for the tests to share."""

import platform
import shutil
from functools import cache

from containers import images
from containers.podman import LIMITS, PODMAN, call
from tests.support.host import mounts
from tools.release import artefacts, bundled

THIS_MACHINE = (platform.machine(),)
# After this script the system's Python claims to be for another machine, and works as before.
AS_ON_S390X = """
    cat > "$(python3 -c 'import sitecustomize; print(sitecustomize.__file__)')" <<'END'
import importlib.machinery
suffixes = importlib.machinery.EXTENSION_SUFFIXES
suffixes.insert(0, "-".join([*suffixes[0].split("-")[:2], "s390x-linux-gnu.so"]))
END
"""


@cache
def build(machines=THIS_MACHINE):
    """Returns a folder with the release of the source as it is now."""
    recipes = sorted(path for path in bundled.REQUIREMENTS.parent.iterdir() if path.is_file())
    version = images.digest(images.wheel().parent.name, [path.read_bytes() for path in recipes])
    # Another checkout must not delete the folder while this one's tests use it.
    kind = f"release-{images.digest(images.ROOT, machines)}"
    folder = images.CACHE / f"{kind}-{version}"
    downloads = images.CACHE / f"libraries-{images.digest(bundled.REQUIREMENTS.read_text())}"
    with images.exclusively("dist"):
        if not folder.exists():
            for outdated in images.CACHE.glob(f"{kind}-*"):
                shutil.rmtree(outdated)
            draft = folder.with_suffix(".draft")
            draft.mkdir()
            artefacts.build(draft, downloads, machines)
            draft.rename(folder)
    return folder


def run(image, script, *options, network="none", dist=None):
    """Runs a script with the release in /dist. The image needs nothing of the harness."""
    volumes = {"/dist": dist or build(), **mounts()}
    options += tuple(f"--volume={source}:{target}:ro" for target, source in volumes.items())
    start = [*PODMAN, "run", "--rm", f"--network={network}", *LIMITS, *options]
    return call(*start, image, "sh", "-exc", script)


def pip_options():
    """Returns the options with which pip in a container finds what pip outside finds."""
    options = ["--env=PIP_INDEX_URL"]
    for inside, outside in images.host_certificates().items():
        options += [f"--volume={outside}:{inside}:ro", f"--env=PIP_CERT={inside}"]
    return options
