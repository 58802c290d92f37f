"""Where the single file unpacks itself on a hardened host."""

from containers import images
from tests.support.artefacts import run


def test_a_folder_that_is_mounted_noexec_is_passed_over():
    script = """
        echo 'packages: [app]' > /tmp/plan.yaml
        /dist/pkgbatch validate --plan /tmp/plan.yaml >&2
        ls /root/.cache/pkgbatch | wc -l
        cp -a /root/.cache/pkgbatch/* /var/cache/pkgbatch/bundles
        /dist/pkgbatch validate --plan /tmp/plan.yaml >&2
        setpriv --reuid=65534 --regid=65534 --clear-groups /dist/pkgbatch --version 2>&1 || echo $?
    """
    mounts = (f"--tmpfs={folder}:noexec,mode=1777" for folder in ("/var/cache", "/var/tmp"))
    image = images.bare("bookworm", "python3", "python3-apt")
    copies, refusal, code = run(image, script, *mounts).splitlines()
    assert (copies, "it is mounted noexec" in refusal, code) == ("1", True, "3")
