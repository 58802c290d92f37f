"""A Debian host with a few large, real archives in apt's cache, or on a mirror of its own."""

from containers import images
from tests.support.host import Host
from tests.support.plans import state

NAMES = ["git", "git-man", "vim-runtime"]
STATES = [state(name) for name in NAMES]
_PUBLISH = """
mkdir /srv/mirror; cd /srv/mirror
for archive in /var/cache/apt/archives/*.deb; do
    name=$(basename $archive | tr -d %); cp $archive $name
    size=$(stat -c %s $name); checksum=$(sha256sum $name)
    dpkg-deb --field $name
    printf 'Filename: %s\\nSize: %s\\nSHA256: %.64s\\n\\n' $name $size "$checksum"
done > Packages
"""


def new_host():
    script = f"""
        echo 'APT::Install-Recommends "false";' > /etc/apt/apt.conf.d/lean
        apt-get update; apt-get install -y --download-only tree {" ".join(NAMES)}
        {_PUBLISH}
    """
    base = images.derive("bookworm-large", images.system("bookworm"), script, network="host")
    return Host(images.with_pkgbatch("bookworm-large", base), "apt")


def use_mirror(host, *options):
    url = host.serve(*options, folder="/srv/mirror")
    host.write("/etc/apt/sources.list", f"deb [trusted=yes] {url} ./\n")
    host.sh("apt-get clean; apt-get update; : > /tmp/mirror.log")
