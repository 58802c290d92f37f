"""The release files under the newest Python, and where the bundled libraries do not fit."""

import pytest

from containers import images
from containers.managers import manager_for
from tests.support.artefacts import AS_ON_S390X, pip_options, run

APT = manager_for("apt")
# This shows the refusal, and then does as it says.
FOLLOW_THE_ADVICE = """
    echo 'APT::Get::Assume-Yes "true"; APT::Install-Recommends "false";' > /etc/apt/apt.conf.d/yes
    /dist/pkgbatch --version 2>/tmp/refusal || echo "exit $?"
    cat /tmp/refusal
    tail -n 1 /tmp/refusal > /tmp/advice
    DEBIAN_FRONTEND=noninteractive sh /tmp/advice >&2 </dev/null
"""
INSTALL_APP = f"""
    {APT.isolate()}
    {APT.add_repository("main")}
    echo 'packages: [app]' > /tmp/plan.yaml
    /dist/pkgbatch install --plan /tmp/plan.yaml >&2
    dpkg-query -W app
"""


def follow_the_advice(image, preparation):
    """Returns the advice, once it has made the single file install a package."""
    script = f"exec 3>&1 >&2\n{preparation}\nexec >&3\n{FOLLOW_THE_ADVICE}{INSTALL_APP}"
    code, *refusal, installed = run(image, script, *pip_options(), network="host").splitlines()
    assert (code, refusal[0][:7], installed) == ("exit 3", "error: ", "app\t1.0-1")
    return refusal[-1].strip()


def test_a_hosts_own_libraries_are_taken_only_from_the_systems_places():
    script = f"""
        {AS_ON_S390X}
        dpkg --install /dist/*.deb >&2
        mkdir -p /tmp/here "$(python3 -m site --user-site)"
        for folder in /tmp/here "$(python3 -m site --user-site)"; do
            for name in pydantic pydantic_core yaml pythons subprocess usercustomize; do
                echo "open('/tmp/planted', 'w'); __version__ = '2.99'" > $folder/$name.py
            done
        done
        cd /tmp/here
        export PYTHONPATH=/tmp/here PATH=.:$PATH
        echo 'packages: [app]' > plan.yaml
        pkgbatch validate --plan plan.yaml 2>/dev/null || echo "exit $?"
        ln -s /opt/pkgbatch /usr/local/lib/pkgbatch
        for program in pkgbatch /dist/pkgbatch; do $program validate --plan plan.yaml >&2; done
        find /var/cache/pkgbatch/bundles -name '*.so' | wc -l
        test ! -e /tmp/planted
    """
    assert run(images.system("bookworm"), script) == "exit 3\n0\n"


@pytest.mark.long
def test_python_3_15_runs_with_the_bundled_libraries():
    arguments = {"BASE": images.bare("sid", "python3", "python3-apt"), "PACKAGES": "python3.15"}
    script = f"""
        dpkg --install /dist/*.deb >&2
        ln -sf python3.15 /usr/bin/python3
        {INSTALL_APP}
        on_a_terminal='import pty, sys; sys.exit(bool(pty.spawn(sys.argv[1:])))'
        TERM=xterm python3 -c "$on_a_terminal" pkgbatch install alpha >&2
        dpkg-query -W alpha
        ls /var/cache/pkgbatch/bundles | cut -d- -f2
        ls /usr/lib/pkgbatch/python3.15-*/pydantic/__pycache__/main.* >&2
    """
    printed = run(images.from_containerfile("python315", "bare", arguments), script)
    assert printed.splitlines() == ["app\t1.0-1", "alpha\t1.0-1", "python3.15"]


@pytest.mark.long
def test_a_host_without_python_is_told_how_to_get_it():
    advice = follow_the_advice(images.bootstrap("trixie"), "apt-get update")
    assert advice == "apt-get install python3 python3-apt"


@pytest.mark.long
def test_a_distribution_with_recent_libraries_is_told_to_install_them():
    image = images.bare("sid", "python3", "python3-apt")
    assert follow_the_advice(image, AS_ON_S390X) == "apt-get install python3-pydantic python3-yaml"


@pytest.mark.long
def test_a_distribution_with_an_old_pydantic_is_told_to_make_an_environment():
    image = images.bare("bookworm", "python3", "python3-apt")
    assert " -m venv " in follow_the_advice(image, AS_ON_S390X)
