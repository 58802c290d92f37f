"""Archives that are decompressed ahead of dpkg, with real Debian packages."""

import pytest

from containers import images
from tests.support.host import Host
from tests.support.plans import state

NAMES = ["git", "git-man", "vim-runtime"]
STATES = [state(name) for name in NAMES]
STAGING = "/var/cache/apt/pkgbatch-staging"
# It holds dpkg back until the copies are there, if any are coming, and notes what it will get.
HOOK = """
cat > /tmp/given
for file in $(grep -E '/(git|vim-runtime)_' /tmp/given); do
    for i in $(seq 600); do [ -L $file ] || break; sleep 0.1; done
    grep -aom1 'data[.]tar[.a-z]*' $file | head -1
done > /tmp/kinds
[ ! -e /tmp/stay ] || { touch /tmp/waiting; sleep 100; }
"""
EVIDENCE = """
cat /var/lib/dpkg/status /var/lib/apt/extended_states; dpkg --verify git git-man vim-runtime
cut -d' ' -f3- /var/log/dpkg.log; md5sum /var/cache/apt/archives/*.deb /var/lib/dpkg/info/{git,vim}*
find /usr/share/vim /usr/lib/git-core -printf '%p %m %U %l\\n' | sort; ls /var/cache/apt/archives
"""


@pytest.fixture
def new_debian(request):
    script = f"""
        echo 'APT::Install-Recommends "false";' > /etc/apt/apt.conf.d/lean
        apt-get update; apt-get install -y --download-only {" ".join(NAMES)}
    """
    base = images.derive("bookworm-large", images.system("bookworm"), script, network="host")

    def start(*options):
        host = Host(images.with_pkgbatch("bookworm-large", base), "apt", options=options)
        request.addfinalizer(host.close)
        host.write("/tmp/hook", HOOK)
        host.write("/etc/apt/apt.conf.d/hook", 'DPkg::Pre-Install-Pkgs:: "sh /tmp/hook";')
        return host

    return start


def kinds(host):
    return host.sh("cat /tmp/kinds").split()


def test_dpkg_gets_plain_copies_and_the_host_ends_as_under_apt_get(new_debian):
    ours, native = new_debian(), new_debian()
    assert ours.apply(STATES).report["ok"]
    native.native("install", *NAMES)
    assert (kinds(ours), kinds(native)) == (["data.tar"] * 2, ["data.tar.xz"] * 2)
    ours_left, native_left = (host.sh("bash", stdin=EVIDENCE) for host in (ours, native))
    assert ours_left.splitlines() == native_left.splitlines()
    assert not ours.exists(STAGING)


@pytest.mark.parametrize(
    ("set_up", "prefix", "flags"),
    [
        ("true", "", ["--no-decompress"]),
        ("true", "taskset -c 0", []),
        ("ln -s /bin/true /usr/bin/debsig-verify", "", []),
        ("chmod o+w /var/cache/apt", "", []),
    ],
    ids=["turned off", "one core", "debsig", "a cache that others can write to"],
)
def test_on_any_doubt_dpkg_gets_the_originals(new_debian, set_up, prefix, flags):
    host = new_debian()
    host.sh(f"{set_up}; echo 'exit 1' >> /tmp/hook")  # dpkg need not really run
    host.apply(STATES, *flags, prefix=prefix)
    assert kinds(host) == ["data.tar.xz"] * 2


def test_what_a_killed_run_leaves_is_cleared_by_the_next(new_debian):
    host = new_debian()
    host.sh(f"touch /tmp/stay; {host.command(STATES)} >/dev/null 2>&1 &")
    host.wait_until("[ -e /tmp/waiting ]")
    host.sh("pkill -KILL -f 'bin/pkgbatc[h]|workers/launch[.]py|/tmp/hoo[k]'; sleep 0.3")
    assert host.exists(STAGING)
    assert (host.apply([state("dpkg")]).report["ok"], host.exists(STAGING)) == (True, False)
