"""Archives that are decompressed ahead of dpkg, with real Debian packages."""

import pytest

from tests.support import large_packages
from tests.support.large_packages import NAMES, STATES, use_mirror
from tests.support.plans import once, state

STAGING, AHEAD = "/var/cache/apt/pkgbatch-staging", "/var/cache/apt/pkgbatch-ahead"
# It notes what dpkg will get.
HOOK = """
cat > /tmp/given
for file in $(grep -E '/(git|vim-runtime)_' /tmp/given); do
    stat -Lc %y $file >> /tmp/made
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
    def start():
        host = large_packages.new_host()
        request.addfinalizer(host.close)
        host.write("/tmp/hook", HOOK)
        host.write("/etc/apt/apt.conf.d/hook", 'DPkg::Pre-Install-Pkgs:: "sh /tmp/hook";')
        return host

    return start


def kinds(host):
    return host.sh("cat /tmp/kinds").split()


def after_a_step(script):
    later = [state(name, require=["step"]) for name in NAMES]
    # No download would start ahead of a command that names one of apt's folders.
    return [once("step", script, env={"AHEAD": AHEAD}), *later]


COPIES_ARE_READY = """
for i in $(seq 1200); do
    [ $(find $AHEAD -size +30M ! -name '*.*' | wc -l) = 2 ] && break; sleep 0.1
done
stat -c %y $AHEAD/* > /tmp/early; stat -c '%a %U' $AHEAD > /tmp/owner"""
# The downloader decides on the copies before it fetches anything.
ALL_IS_DOWNLOADED = """
for i in $(seq 600); do grep -q vim-runtime /tmp/mirror.log && break; sleep 0.1; done
[ ! -e $AHEAD ]"""


def test_dpkg_gets_plain_copies_and_the_host_ends_as_under_apt_get(new_debian):
    ours, native = new_debian(), new_debian()
    assert ours.apply(after_a_step(COPIES_ARE_READY)).report["ok"]
    native.native("install", *NAMES)
    assert (kinds(ours), kinds(native)) == (["data.tar"] * 2, ["data.tar.xz"] * 2)
    ours_left, native_left = (host.sh("bash", stdin=EVIDENCE) for host in (ours, native))
    assert ours_left.splitlines() == native_left.splitlines()
    assert not ours.exists(STAGING)


def test_no_copy_is_made_of_a_batch_that_need_not_wait(new_debian):
    host = new_debian()
    host.sh("echo 'ls /var/cache/apt > /tmp/folders; exit 1' >> /tmp/hook")
    host.apply(STATES)
    assert kinds(host) == ["data.tar.xz"] * 2
    assert "pkgbatch" not in host.sh("cat /tmp/folders")


_GIT_FILLS_THE_DISK = """
size=$(df --output=avail -k /var/cache/apt | tail -1)
sed -i "/^Package: git$/,/^$/s/^Installed-Size: .*/Installed-Size: $size/" /srv/mirror/Packages"""


@pytest.mark.parametrize(
    ("set_up", "prefix", "flags"),
    [
        ("true", "", ["--no-decompress"]),
        ("true", "taskset -c 0", []),
        ("ln -s /bin/true /usr/bin/debsig-verify", "", []),
        ("chmod o+w /var/cache/apt", "", []),
        (_GIT_FILLS_THE_DISK, "", []),
    ],
    ids=["turned off", "one core", "debsig", "a cache that others can write to", "no space"],
)
def test_on_any_doubt_dpkg_gets_the_originals(new_debian, set_up, prefix, flags):
    host = new_debian()
    host.sh(f"{set_up}\necho 'exit 1' >> /tmp/hook")  # dpkg need not really run
    use_mirror(host)
    host.apply(after_a_step(ALL_IS_DOWNLOADED), *flags, prefix=prefix)
    assert kinds(host) == ["data.tar.xz"] * 2


@pytest.mark.parametrize("source", ["cache", "mirror"])
def test_copies_for_a_later_batch_are_made_during_a_step(new_debian, source):
    host = new_debian()
    if source == "mirror":
        use_mirror(host)
    step, *later = after_a_step(COPIES_ARE_READY)
    assert host.apply([state("tree"), {**step, "require": ["tree"]}, *later]).report["ok"]
    assert kinds(host) == ["data.tar"] * 2
    made, early = (set(host.sh(f"cat /tmp/{name}").splitlines()) for name in ("made", "early"))
    assert made <= early
    assert host.sh("cat /tmp/owner; dpkg --verify git vim-runtime") == "700 root\n"
    assert "pkgbatch" not in host.sh("ls /var/cache/apt /var/tmp")


def test_copies_for_a_batch_that_never_runs_go_with_the_run(new_debian):
    host = new_debian()
    outcome = host.apply(after_a_step(f"{COPIES_ARE_READY}\nexit 1"))
    assert (set(outcome.difference), host.exists(AHEAD)) == (set(), False)
    assert host.sh("cat /tmp/early")


def test_an_interrupted_download_leaves_no_copies(new_debian):
    host = new_debian()
    use_mirror(host, "--drop 9 --stall 100 --only vim-runtime")
    host.sh(f"({host.command(STATES)} >/dev/null 2>&1 || touch /tmp/ended) >/dev/null 2>&1 &")
    host.wait_until(f"find {AHEAD} -size +1M | grep .")
    host.sh("pkill -TERM -f 'bin/pkgbatc[h]'")
    host.wait_until("[ -e /tmp/ended ]")
    assert host.run(f"find {AHEAD} -type f; pgrep -f 'methods/htt[p]'").out == ""


def test_what_a_killed_run_leaves_is_cleared_by_the_next(new_debian):
    host = new_debian()
    host.sh(f"touch /tmp/stay; {host.command(after_a_step(COPIES_ARE_READY))} >/dev/null 2>&1 &")
    host.wait_until("[ -e /tmp/waiting ]")
    host.sh("pkill -KILL -f 'bin/pkgbatc[h]|workers/launch[.]py|/tmp/hoo[k]'; sleep 0.3")
    host.sh(f"test -d {STAGING}; test -d {AHEAD}")
    assert host.apply([state("dpkg")]).report["ok"]
    assert "pkgbatch" not in host.sh("ls /var/cache/apt")


@pytest.mark.long
def test_dpkg_gets_the_copies_that_were_made_to_read_the_footprints(new_debian):
    host = new_debian()
    program = f"""
import os, pkgbatch
def admit(shares):
    assert not any(share.footprint.doubt for share in shares)
    result.append(len(os.listdir({AHEAD!r})) >= 2)
    return len(shares)
result = []
with pkgbatch.Session() as session:
    result += [r.ok for r in session.install_in_order({STATES!r}, admit=admit).values()]
"""
    assert set(host.evaluate(program)) == {True}
    assert (kinds(host), host.exists(AHEAD)) == (["data.tar"] * 2, False)
