"""Real servers that read their configuration once, while they are installed."""

from contextlib import ExitStack, closing

import pytest

from containers import images
from containers.podman import Container, call
from tests.support.minion import Minion
from tests.support.pair import Pair
from tests.support.sls import declare, installed

pytestmark = pytest.mark.long

PACKAGES = "hello mariadb-client mariadb-server openssh-client openssh-server"
# Host keys are random, and podman writes the container's name into the other two.
ETC = r"""
    cd /etc
    find . -path ./salt -prune -o -printf '%p %M %U:%G %l\n' | sort
    find . -path ./salt -prune -o -type f ! -name 'ssh_host_*' ! -name hosts ! -name hostname \
        -exec sha256sum {} + | sort -k2
"""


@pytest.fixture(scope="module")
def archives():
    """Salt gets no network, so a container without it does the downloading."""
    image = images.system("bookworm")
    folder = images.CACHE / f"servers-{images.digest(image, PACKAGES)}"
    with images.exclusively(folder.name):
        if not (folder / "Packages").exists():
            folder.mkdir(exist_ok=True)
            volume = f"--volume={folder}:/var/cache/apt/archives"
            with closing(Container(image, network="host", options=[volume])) as container:
                download = f"apt-get install -dy --no-install-recommends {PACKAGES}"
                container.sh(f"apt-get update; {download}", timeout=600)
            (folder / "Packages").write_text(call("apt-ftparchive", "packages", ".", cwd=folder))
    return folder


@pytest.fixture
def pair(archives):
    options = [f"--volume={archives}:/archives:ro", "--hostname=server"]
    with ExitStack() as stack:
        ours, stock = (
            stack.enter_context(closing(Minion(3008, extension=extension, options=options)))
            for extension in (True, False)
        )
        pair = Pair(ours, stock)
        pair.sh("""
            echo 'deb [trusted=yes] copy:/archives ./' > /etc/apt/sources.list.d/servers.list
            echo 'APT::Install-Recommends "false";' > /etc/apt/apt.conf.d/lean
        """)
        yield pair


def set_up(pair, client, path, server, **file):
    """Only the order of declaration puts the file before the server. Returns our transactions.

    `hello` can share the client's, which shows that the extension is at work.
    """
    states = {
        "hello": installed(),
        client: installed(),
        path: declare("file.managed", require=[{"pkg": client}], **file),
        server: installed(),
    }
    changes, transactions = pair.apply(states)
    assert all(changes.values()), changes
    assert pair.ours.sh(ETC).splitlines() == pair.stock.sh(ETC).splitlines()
    return transactions


def test_mariadb_makes_its_tables_with_the_configured_page_size(pair):
    path, contents = "/etc/mysql/conf.d/site.cnf", "[mysqld]\ninnodb_page_size=8k"
    transactions = set_up(pair, "mariadb-client", path, "mariadb-server", contents=contents)
    pair.ours.sh("service mariadb start > /dev/null")
    assert pair.ours.sh("mariadb -Ne 'SELECT @@innodb_page_size'") == "8192\n"
    assert transactions == 2


def test_sshd_keeps_a_file_that_is_written_only_if_it_is_missing(pair):
    pair.sh("apt-get purge -y 'openssh-*'")
    path, contents = "/etc/ssh/sshd_config", "PasswordAuthentication no"
    transactions = set_up(
        pair, "openssh-client", path, "openssh-server", contents=contents, replace=False
    )
    assert "passwordauthentication no" in pair.ours.sh("mkdir -p /run/sshd; sshd -T").splitlines()
    assert transactions == 2
