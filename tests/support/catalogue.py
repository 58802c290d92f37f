"""The packages that every native test works with, as .deb and as .rpm. No name is a real one."""

from containers.packages import Fixture
from containers.repositories import SECURITY

PLAIN = ["alpha", "bravo", "charlie", "dixie", "foxtrot", "golf"]


def failing(hook):
    return {hook: f"echo ran >> /tmp/{hook}-runs; echo 'the {hook} script says no'; exit 1"}


def witness(number):
    """Notes the variable WORD, and whether a service might start."""
    policy = "/usr/sbin/policy-rc.d"
    return f'[ ! -x {policy} ] || {policy} x start; echo "$WORD $?" > /tmp/witness{number}'


# Says that it has begun, and goes on when the test lets it.
WAIT = "touch /tmp/waiting; for i in $(seq 600); do [ -e /tmp/go ] && break; sleep 0.1; done"

NOISE = r"""
read answer; read answer < /dev/tty; echo '{"result": "forged"}'
printf '\377\376\000\033[2J'; head -c 3000000 /dev/urandom; echo
# dnf5 itself waits for a daemon that keeps the script's output open.
command -v dnf5 || sleep 500 &
exit 0
"""

ASK = """
. /usr/share/debconf/confmodule
db_get curious/colour; colour=$RET; db_get curious/word
echo "$colour $RET" | tee /tmp/told
[ "$colour" != none ]
"""

TAKE_PYTHON_AWAY = (
    "for d in /usr/lib/python[23]* /usr/lib64/python[23]*; do [ ! -d $d ] || mv $d $d.gone; done"
)

FIXTURES = [
    *(Fixture(name) for name in [*PLAIN, "gx++", "libfoo1.2", "libfoo102", "yy", "389", "no"]),
    # Debian's rpm database is empty, and a shell scriptlet requires this path.
    Fixture("shell", only="rpm", provides="/bin/sh"),
    # Versions
    *(Fixture("multi", version) for version in ("1.0-1", "1.2-1", "1.2-2", "1.10-1", "2.0-1")),
    Fixture("epochal", "1:6.10.3-1"),
    Fixture("epochal", "1:7.0-1"),
    *(
        Fixture("kern", f"{n}-1", only="rpm", provides="installonlypkg(kernel)")
        for n in (1, 2, 3, 4)
    ),
    # Dependencies
    Fixture("libx"),
    Fixture("libx", "2.0-1"),
    Fixture("app", requires="libx"),
    Fixture("app2", requires="libx"),
    Fixture("needs-new", requires="libx >= 2"),
    Fixture("needs-old", requires="libx < 2"),
    Fixture("hen", only="apt", fields={"Pre-Depends": "egg"}),
    Fixture("egg", only="apt", fields={"Pre-Depends": "hen"}),
    Fixture("needs-nothing-there", requires="nowhere"),
    *(Fixture(f"sociable{n}", recommends=f"friend{n}") for n in (1, 2)),
    *(Fixture(f"friend{n}") for n in (1, 2)),
    # Names
    Fixture("sole", provides="lone-virtual, dixie"),
    *(Fixture(f"provider-{side}", provides="crowded-virtual") for side in "ab"),
    Fixture("wants-any", requires="crowded-virtual"),
    Fixture("heir", provides="ancestor", obsoletes="ancestor"),
    Fixture("newcomer", only="rpm", obsoletes="forgotten"),
    Fixture("newcomer", only="apt", fields={"Replaces": "forgotten"}),
    Fixture("api-new", provides="api = 5"),
    Fixture("api-old", "9.0-1", provides="api = 1"),
    Fixture("retiring", provides="service"),
    Fixture("retiring", "2.0-1"),
    Fixture("likes-either", only="apt", requires="provider-a | provider-b"),
    Fixture("likes-b", only="apt", requires="provider-b"),
    Fixture("fetch"),
    Fixture("fetch-minimal", provides="fetch"),
    Fixture("font-sans", only="rpm", provides="font(:lang=qq), python3dist(web[tls])"),
    *(Fixture(name) for name in ("wtop", "wtp", "vole-server", "multi-2.0")),
    Fixture("elder", only="rpm"),
    Fixture("successor", only="rpm", obsoletes="elder < 2"),
    Fixture("abroad", arch="foreign"),
    *(Fixture("biarch", arch=arch) for arch in ("native", "foreign")),
    Fixture("tool", files={"/usr/bin/fixture-tool": "", "/usr/share/tool/data": ""}),
    # Together
    Fixture("twin-a", requires="twin-b = 1.0-1"),
    Fixture("twin-b", requires="twin-a = 1.0-1"),
    Fixture("twin-a", "2.0-1", repo="files", requires="twin-b = 2.0-1, libx"),
    Fixture("twin-b", "2.0-1", repo="files", requires="twin-a = 2.0-1"),
    Fixture("loose", repo="files"),
    Fixture("multi", "1.1-1", repo="files"),
    Fixture("alpha", "9.0-1", repo="files", requires="nowhere"),
    Fixture("mail-a", provides="mta", conflicts="mail-b"),
    Fixture("mail-b", provides="mta", conflicts="mail-a"),
    Fixture("mail-user", requires="mta"),
    Fixture("rival-a"),
    Fixture("rival-b", conflicts="rival-a"),
    Fixture("likes-rival-a", recommends="rival-a"),
    Fixture("vital", essential=True),
    Fixture("usurper", conflicts="vital"),
    Fixture("orphan", only="apt"),
    Fixture("orphan", "2.0-1", only="apt", requires="newdep"),
    Fixture("newdep", only="apt"),
    Fixture("libq", "2.0-1", only="apt", fields={"Breaks": "orphan (<< 2)"}),
    Fixture("core", only="rpm"),
    Fixture("core", "2.0-1", only="rpm", provides="addon", obsoletes="addon < 2"),
    Fixture("addon", only="rpm"),
    Fixture("kern-driver", only="rpm", requires="kern = 1-1"),
    *(Fixture("shaky", f"{n}-1", only="rpm") for n in (1, 2)),
    Fixture("shaky", "3-1", only="rpm", requires="nowhere"),
    *(
        Fixture("zd", version, only="rpm", arch=arch)
        for version in ("1-1", "2-1")
        for arch in ("native", "foreign")
    ),
    Fixture("aphid", only="apt", files={"/usr/share/nest": ""}),
    Fixture(
        "eater",
        only="apt",
        files={"/usr/share/nest": "", "/usr/share/fixtures/aphid-1.0-1-all": ""},
        fields={"Replaces": "aphid"},
    ),
    # Repositories
    Fixture("browser", "1:1-1"),
    Fixture("browser", "130-1", repo="extra"),
    Fixture("runner", only="rpm"),
    Fixture("runner.io", repo="extra", only="rpm", obsoletes="runner"),
    Fixture("extra-release", scripts={"post": "sh /tmp/add-extra"}),
    Fixture("perishable", repo="expiring"),
    *(Fixture(f"ported{n}") for n in (1, 2)),
    *(Fixture(f"ported{n}", "2.0-1", repo="backports") for n in (1, 2)),
    Fixture("extra-one", repo="extra"),
    Fixture("extra-two", repo="extra"),
    Fixture("acme-agent", repo="extra", only="apt"),
    Fixture("charlie", "2.0-1", repo="extra"),
    Fixture("stranger", repo="untrusted"),
    Fixture("unsigned", only="rpm", signed=False),
    # Faults
    Fixture("bad-pre", scripts=failing("pre")),
    Fixture("bad-post", scripts=failing("post")),
    Fixture("bad-preun", scripts=failing("preun")),
    Fixture("needs-bad-pre", requires="bad-pre"),
    Fixture("needs-bad-post", requires="bad-post"),
    Fixture("likes-bad-pre", recommends="bad-pre"),
    Fixture("souring"),
    Fixture("souring", "2.0-1", scripts=failing("post")),
    *(Fixture(f"clash-{side}", files={"/usr/share/contested": side}) for side in "ab"),
    Fixture("huge", files={"/small/huge": 3_000_000}),
    Fixture("noisy", scripts={"post": NOISE}),
    *(Fixture("configured", v, files={"/etc/configured.conf": v}) for v in ("1.0-1", "2.0-1")),
    Fixture("slow"),
    Fixture("slow", "2.0-1", scripts={"post": f"{WAIT}; touch /tmp/went"}),
    Fixture("slow-unpacker", scripts={"pre": WAIT}),
    Fixture("needs-slow-unpacker", requires="slow-unpacker"),
    Fixture("likes-slow-unpacker", only="apt", recommends="slow-unpacker"),
    Fixture("growing"),
    Fixture("growing", "2.0-1", requires="mendable"),
    Fixture("mendable", scripts={"post": "test -e /tmp/mended"}),
    Fixture(
        "boot-builder",
        only="apt",
        control={"triggers": "interest-noawait /usr/share/boot\ninterest-noawait rebuild-boot"},
        scripts={"post": '[ "$1" != triggered ] || { echo "no space left on /boot"; exit 1; }'},
    ),
    Fixture("boot-file", only="apt", files={"/usr/share/boot/module": ""}),
    Fixture("boot-caller", only="apt", scripts={"post": "dpkg-trigger --no-await rebuild-boot"}),
    Fixture("blocked-path", only="rpm", files={"/usr/share/occupied": ""}),
    Fixture("python-mover", scripts={"post": TAKE_PYTHON_AWAY}),
    # Patch day
    *(Fixture(name) for name in ("leaky", "leaky-held", "leaky-bad", "bedrock")),
    *(Fixture(name, "1.1-1", repo=SECURITY) for name in ("leaky", "leaky-held")),
    Fixture("leaky-bad", "1.1-1", repo=SECURITY, scripts=failing("pre")),
    Fixture("bedrock", "1.1-1", repo=SECURITY, scripts={"post": "touch /run/reboot-required"}),
    Fixture("follower"),
    Fixture("follower", "2.0-1", requires="libx >= 2"),
    *(Fixture(f"witness{n}", scripts={"post": witness(n), "preun": witness(n)}) for n in (1, 2, 3)),
    Fixture("curious", only="apt", scripts={"post": ASK}),
    # Locks and history
    Fixture("chatterer", scripts={"post": 'echo "chatterer says $API_TOKEN"'}),
    *(Fixture(name, repo="monday") for name in ("mon-lib", "mon-swapped", "mon-dropped")),
    Fixture("mon-app", repo="monday", requires="mon-lib"),
    Fixture("mon-lib", "2.0-1", repo="friday"),
    Fixture("mon-app", "2.0-1", repo="friday", requires="mon-lib, mon-new"),
    Fixture("mon-new", repo="friday"),
    Fixture("mon-swapped", repo="friday", files={"/usr/share/swapped": "in"}),
    Fixture("mon-dropped", "2.0-1", repo="friday"),
    # Salt
    Fixture("doorman", scripts={"post": "cat /etc/service.conf > /tmp/started-with || true"}),
    Fixture("picky", scripts={"pre": "test -e /tmp/mended"}),
    Fixture("licensed", scripts={"pre": 'test "$LICENCE" = accepted'}),
]

GROUPS = """<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE comps PUBLIC "-//Red Hat, Inc.//DTD Comps info//EN" "comps.dtd">
<comps>
  <group>
    <id>kit</id>
    <name>Tool Kit</name>
    <description>A test fixture</description>
    <packagelist>
      <packagereq type="mandatory">alpha</packagereq>
      <packagereq type="default">bravo</packagereq>
      <packagereq type="optional">charlie</packagereq>
      <packagereq type="conditional" requires="alpha">foxtrot</packagereq>
      <packagereq type="conditional" requires="charlie">golf</packagereq>
    </packagelist>
  </group>
  <environment>
    <id>workshop</id>
    <name>Whole Workshop</name>
    <description>A test fixture</description>
    <grouplist><groupid>kit</groupid></grouplist>
    <optionlist/>
  </environment>
</comps>
"""
