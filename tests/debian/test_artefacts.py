"""The single file, the .deb and the .rpm, on hosts that have nothing else; and the recipes."""

import os
import shutil
from contextlib import closing

import pytest

from containers import images
from containers.managers import manager_for
from containers.podman import LIMITS, PODMAN, call
from tests.support import artefacts
from tests.support.artefacts import run
from tests.support.host import Host, with_fixtures

EXAMPLES = images.ROOT / "docs" / "examples"


@pytest.mark.parametrize(
    "suite",
    ["bookworm", *(pytest.param(s, marks=pytest.mark.long) for s in ("bullseye", "trixie", "sid"))],
)
def test_the_single_file_and_the_deb_install_a_package_offline(suite):
    apt = manager_for("apt")
    script = f"""
        python3 -c 'import ensurepip; ensurepip.bootstrap()' 2>/dev/null && exit 1
        {apt.isolate()}
        {apt.add_repository("main")}
        echo 'packages: [app]' > /tmp/plan.yaml
        on_a_terminal='import pty, sys; sys.exit(bool(pty.spawn(sys.argv[1:])))'
        TERM=xterm python3 -c "$on_a_terminal" /dist/pkgbatch install --plan /tmp/plan.yaml
        apt-get install -y /dist/*.deb
        pkgbatch install alpha
        dpkg-query -W app alpha
        zcat /usr/share/man/man1/pkgbatch.1.gz | grep -q 'packages.-from'
        grep -q pydantic_core /usr/share/doc/pkgbatch/copyright
        bash -c '. /usr/share/bash-completion/completions/pkgbatch; complete -p pkgbatch'
        dpkg --purge pkgbatch
        test ! -e /usr/lib/pkgbatch
    """
    printed = run(images.bare(suite, "python3", "python3-apt"), script)
    assert ("alpha\t1.0-1" in printed, "app\t1.0-1" in printed) == (True, True)


def test_the_single_file_runs_nothing_that_another_user_could_have_written():
    script = """
        as_nobody='setpriv --reuid=65534 --regid=65534 --clear-groups'
        /dist/pkgbatch --version
        cached=$(echo /var/cache/pkgbatch/bundles/*)
        find $cached -name '*.so' | wc -l
        echo 'print("planted")' > $cached/pkgbatch/__init__.py
        chmod o+w /var/cache/pkgbatch
        /dist/pkgbatch --version
        $as_nobody /dist/pkgbatch --version
        chown 1 /var/tmp/pkgbatch-bundles-65534
        $as_nobody /dist/pkgbatch --version 2>&1 || echo $?
    """
    lines = run(images.bare("bookworm", "python3", "python3-apt"), script).splitlines()
    assert lines[1:4] == ["2", lines[0], lines[0]]
    assert ("no safe place to unpack" in lines[4], lines[5]) == (True, "3")


def test_the_rpms_payload_runs_with_dnf():
    image = with_fixtures("trixie-dnf", images.system("trixie"), "dnf")
    with closing(Host(image, "dnf", options=[f"--volume={artefacts.build()}:/dist:ro"])) as host:
        host.sh("rm -r /opt/pkgbatch/lib/*/site-packages; rpm --install --nodeps /dist/*.rpm")
        host.sh("pkgbatch install --provider dnf app; rpm --erase pkgbatch")
        assert ("app" in host.installed(), host.exists("/usr/lib/pkgbatch")) == (True, False)


def test_the_dockerfile_recipe_leaves_no_archives_or_lists(tmp_path):
    shutil.copy(next(artefacts.build().glob("*.deb")), tmp_path)
    (tmp_path / "packages.txt").write_text("jq tree\n")
    image, base = (
        f"localhost/pkgbatch-recipe-{os.getpid()}",
        images.bare("bookworm", "python3", "python3-apt"),
    )
    build = [*PODMAN, "build", "--network=host", "--layers=false", *LIMITS, f"--tag={image}"]
    call(*build, f"--build-arg=BASE={base}", f"--file={EXAMPLES / 'Dockerfile'}", tmp_path)
    try:
        left = run(
            image, "jq -n 1; find /var/lib/apt/lists /var/cache/apt /var/tmp -type f -size +0"
        )
    finally:
        call(*PODMAN, "rmi", image)
    assert left == "1\n"


@pytest.mark.long
def test_the_locked_dockerfile_builds_without_a_network(tmp_path):
    shutil.copy(artefacts.build() / "pkgbatch", tmp_path)
    (tmp_path / "packages.txt").write_text("jq tree\n")
    image = f"localhost/pkgbatch-locked-recipe-{os.getpid()}"
    base = images.bare("bookworm", "python3", "python3-apt")
    files = (
        "--no-recommends --packages-from packages.txt --output packages.lock --archives archives"
    )
    run(base, f"cd /context; ./pkgbatch lock {files}", f"-v={tmp_path}:/context", network="host")
    build = [*PODMAN, "build", "--network=none", "--layers=false", *LIMITS, f"--tag={image}"]
    call(*build, f"--build-arg=BASE={base}", f"--file={EXAMPLES / 'Dockerfile.locked'}", tmp_path)
    try:
        left = run(image, "jq -n 1; find /var/cache/apt/archives /var/tmp -type f -size +0")
    finally:
        call(*PODMAN, "rmi", image)
    assert left == "1\n"
