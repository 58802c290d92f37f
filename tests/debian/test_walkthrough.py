"""A new user follows the README and then Getting started, on a bare Debian 12 that lacks a fix."""

from containers import images
from tests.support.artefacts import pip_options, run
from tests.support.walkthrough import agrees, screens, script_for, session_of, text_of

THIS_SUITE = "sudo containers/run-tests"
README = [typed for typed in session_of(images.ROOT / "README.md") if typed.command != THIS_SUITE]
GUIDE = list(session_of(images.ROOT / "docs/getting-started.md"))
SET_UP = r"""
exec 3>&1 >&2
export DEBIAN_FRONTEND=noninteractive
apt-get update && apt-get upgrade -y && apt-get install -y --no-install-recommends sudo openssl
old=$(apt-cache madison libssl3 openssl | awk '/ bookworm.main / {print $1 "=" $3}')
apt-get install -y --allow-downgrades $old
needed='python3-venv python3-apt jq tree hello'
allowed=$(apt-get -s install --no-install-recommends $needed | grep -c ^Inst)
allowed=$((allowed + $(dpkg-query -W | wc -l)))
apt-get clean; rm /var/lib/apt/lists/*_*
printf '#!/bin/sh\nexit 101' > /usr/sbin/policy-rc.d; chmod +x /usr/sbin/policy-rc.d
useradd --create-home admin
printf 'admin ALL=NOPASSWD: ALL\nDefaults !fqdn, env_keep += "PIP_*"\n' > /etc/sudoers.d/admin
unset DEBIAN_FRONTEND
exec >&3
"""
BROUGHT_NO_MORE = 'test "$(dpkg-query -W | wc -l)" -le $allowed'
IS_AS_THE_GUIDE_SAYS = r"""
test "$(dpkg-query -Wf '${Package}=${Version}\n' libssl3 openssl)" = "$old"
grep -q Hello /var/www/html/index.html
test -x /usr/sbin/nginx
"""


def follow():
    parts = [
        SET_UP,
        script_for([typed.command for typed in README], "admin", "/checkout"),
        BROUGHT_NO_MORE,
        script_for([typed.command for typed in GUIDE], "admin", "/home/admin"),
        IS_AS_THE_GUIDE_SAYS,
    ]
    # On a real host, root may look at every process to see what needs a restart.
    options = [f"--volume={images.ROOT}:/checkout:ro", "--cap-add=SYS_PTRACE", *pip_options()]
    image = images.bootstrap("bookworm")
    return list(screens(run(image, "\n".join(parts), *options, network="host", dist=images.ROOT)))


def test_every_command_shows_what_the_page_says():
    shown = follow()
    assert len(shown) == len(README) + len(GUIDE) > 10
    for typed, (screen, code) in zip([*README, *GUIDE], shown):
        assert agrees(typed.shown, text_of(screen)), f"$ {typed.command}\n{text_of(screen)}"
        assert code == ("\nfailed " in typed.shown), typed.command


def test_the_readme_shows_the_plan_that_its_first_command_runs():
    plan = (images.ROOT / "docs/examples/first.yaml").read_text()
    assert f"```yaml plan\n{plan}```" in (images.ROOT / "README.md").read_text()


def test_a_comparison_lets_only_versions_sizes_and_line_breaks_differ():
    page = "changed  jq  installed 1.6-2, with 2 dependencies\n1 changed; 1 transaction"
    assert agrees(page, page.replace("1.6-2,", "1:1.7~rc1-1,\n   "))
    assert not agrees(page, page.replace("1 transaction", "2 transaction"))
    assert not agrees(page, f"warning: something\n{page}")
