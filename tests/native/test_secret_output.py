"""What package scripts print is masked in every log and history, and takes bounded memory."""

import json

import pytest

from containers.packages import Fixture
from tests.support.plans import state

TOKEN, KEY = "canary-token-0123456789", "canary-line-one\ncanary-line-two"
# The loop puts the token across every boundary at which a reader may cut.
BLAB = """
printf 'split '; printf %s "$WORD" | head -c 9; sleep 0.2; printf '%s\\n' "$WORD" | tail -c +10
n=0; while [ $n -lt 600 ]; do n=$((n + 1)); printf '%s%s\\n' $n "$WORD"; done
printf '%s\\n' "$KEY" | sed 's/$/\\r/' >&2
echo "last $SHORT $WORD in $TZ, ${GIVEN-not inherited}"
"""
FLOOD = """
yes "$WORD is in a line of ordinary length, in a long output" | head -c $(($(cat /tmp/mb) * 500000))
yes "$WORD" | tr -d '\\n' | head -c $(($(cat /tmp/mb) * 500000))
echo; echo "the end of $WORD"
"""
PHRASE = """
. /usr/share/debconf/confmodule
db_get quiet/phrase; echo "the phrase is $RET"; echo "$RET" | md5sum > /etc/quiet
"""
LUA = {"pre -p <lua>": 'print(os.getenv("WORD")) error("no " .. os.getenv("WORD"))'}
# Lua runs inside the worker, so what it writes there are the worker's last words.
FATAL = {"pre -p <lua>": 'io.stderr:write("bye ", os.getenv("WORD")) os.execute("kill -9 $PPID")'}
FIXTURES = [
    Fixture("inside", repo="talk", only="rpm", scripts=LUA),
    Fixture("fatal", repo="talk", only="rpm", scripts={"pretrans": "echo $WORD", **FATAL}),
    Fixture("blabber", repo="talk", scripts={"pre": f"{BLAB}\nexit 1"}),
    Fixture("flood", repo="talk", scripts={"post": FLOOD}),
    Fixture(
        "quiet",
        repo="talk",
        only="apt",
        control={"templates": "Template: quiet/phrase\nType: password\nDescription: x"},
        scripts={"post": PHRASE},
    ),
]
SHOW_LOG = {
    "apt": "cat /var/log/apt/term.log",
    "dnf": "cat /var/log/dnf.rpm.log; dnf history info",  # Old releases use only the history.
    "dnf5": "cat /var/log/dnf5.log",
    "yum": "yum history info",
}
PEAK = """
import json, resource, subprocess, sys, time
started = time.monotonic()
code = subprocess.call(sys.argv[1], shell=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
times = "%.1f s, %.1f s of CPU" % (time.monotonic() - started, used.ru_utime + used.ru_stime)
print(json.dumps([code, used.ru_maxrss >> 10, times]))
"""


@pytest.fixture
def host(new_host):
    return new_host(fixtures=FIXTURES).subscribe("talk")


def files_with(host, text):
    folders = "/var/log /var/lib /var/cache /var/tmp /usr/lib/sysimage /tmp"
    return host.run(f"grep -rlsF --exclude-dir=lists {text} {folders}").out.split()


@pytest.mark.only("apt", "dnf", "dnf5", "yum")  # Each has its own way to a log.
def test_what_a_script_prints_is_masked_everywhere_and_names_stay_true(host):
    host.have("configured=1.0-1")
    host.write("/etc/configured.conf", "mine")
    host.write("/root/key", f"{KEY}\n")
    env = {"WORD": {"from_env": "GIVEN"}, "KEY": {"from_file": "/root/key"}, "TZ": "Etc/UTC"}
    env |= {"SHORT": {"from_env": "PIN"}, "NAME": "blabber", "PART": "configured"}
    given = f"GIVEN={TOKEN} PIN=zq7x"

    failed = host.apply([state("blabber", env=env)], "--report", "/tmp/report", prefix=given)
    assert (failed.reason("blabber"), failed.difference) == ("script", {})
    comment = failed.comment("blabber").replace("\r", "")
    assert "***\nlast *** *** in Etc/UTC, not inherited" in comment
    assert "split ***\n1***\n" in host.pkgbatch("history", "1").out
    assert "600***" in host.sh(SHOW_LOG[host.provider])
    for part in ("canary", "0123456789", "zq7x"):
        assert part not in repr(failed) + failed.err
    assert files_with(host, "-e canary- -e token-0123 -e zq7x") == []

    upgraded = host.apply([state("configured", ensure="latest", env=env)], prefix=given)
    assert upgraded.comment("configured").startswith("upgraded configured; ")
    assert "the new one is in /etc/configured.conf." in upgraded.comment("configured")


@pytest.mark.long
@pytest.mark.only("dnf", "dnf5", "yum")
def test_rpms_own_messages_and_a_workers_last_words_are_masked(host):
    env, given = {"WORD": {"from_env": "GIVEN"}}, f"GIVEN={TOKEN}"
    failed = host.apply([state("inside", env=env)], prefix=given)
    assert failed.reason("inside") == "script"
    assert "no ***" in host.sh(SHOW_LOG[host.provider])
    killed = host.apply([state("fatal", env=env)], prefix=given)
    assert "bye ***" in killed.comment("fatal")
    assert TOKEN not in repr([failed, failed.err, killed, killed.err])
    assert files_with(host, TOKEN) == ["/var/lib/pkgbatch-unfinished-rpm.json"]  # for the next run


@pytest.mark.only("apt")
@pytest.mark.parametrize("kept", ["in the plan", pytest.param("in a file", marks=pytest.mark.long)])
def test_a_password_with_an_unusual_name_and_no_type_is_kept_from_other_users(host, kept):
    host.write("/root/phrase", f"{TOKEN}\n")
    answer = TOKEN if kept == "in the plan" else {"from_file": "phrase"}
    host.sh(host.command([state("quiet", debconf={"quiet/phrase": answer})], plan="/root/p.json"))
    assert host.sh("cat /etc/quiet") == host.sh(f"echo {TOKEN} | md5sum")
    assert "the phrase is ***" in host.sh(SHOW_LOG["apt"])
    holders = files_with(host, TOKEN)
    assert {path.removesuffix("-old") for path in holders} == {"/var/cache/debconf/passwords.dat"}
    assert set(host.sh(f"stat -c %a {' '.join(holders)}").split()) == {"600"}


@pytest.mark.long
@pytest.mark.parametrize("printer", ["script", "step"])
def test_ten_times_the_output_takes_no_more_memory(host, printer):
    host.write("/tmp/peak.py", PEAK)
    fields = {"packages": ["flood"]} if printer == "script" else {"run": FLOOD}
    command = host.command([{"id": "it", "env": {"WORD": TOKEN}, **fields}], plan="/root/p.json")
    peaks = {}
    for size in (6, 60):
        host.write("/tmp/mb", str(size))
        told = host.sh(f"/opt/pkgbatch/bin/python /tmp/peak.py '{command} > /tmp/out'")
        code, peaks[size], times = json.loads(told)
        print(f"{host.provider}, {printer}, {size} MB: {peaks[size]} MB at most, {times}")
        assert code == 0
        if printer == "script":
            assert "the end of ***" in host.pkgbatch("history", "--json", str(len(peaks))).out
            host.native("remove", "flood")
        else:
            assert "the end of ***" in host.sh("cat /tmp/out")
        assert files_with(host, TOKEN) == []
    assert peaks[60] < peaks[6] + 10
