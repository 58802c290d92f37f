"""debconf answers are checked against templates before, and against what was kept afterwards."""

import pytest

from containers.packages import Fixture
from tests.support.plans import pin, state

pytestmark = pytest.mark.only("apt")

DEBCONF = ". /usr/share/debconf/confmodule\n"
AS_NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups"


def asking(name, questions, *, config="", post="", pre="", **more):
    """`questions` has each one's type, and then any further fields of its template."""
    templates = (f"Template: {q}\nType: {rest}\nDescription: x\n" for q, rest in questions.items())
    control = {"templates": "\n".join(templates)}
    if config:
        control["config"] = f"#!/bin/sh\nset -e\n{DEBCONF}{config}"
    scripts = {hook: DEBCONF + body for hook, body in (("post", post), ("pre", pre)) if body}
    return Fixture(name, repo="asks", only="apt", control=control, scripts=scripts, **more)


def keep(*questions):
    return "".join(
        f"""db_get {q}; printf '%s\\n' "$RET" > /etc/{q.replace("/", ".")}\n""" for q in questions
    )


SHOP = {
    "shop/open": "boolean\nDefault: false",
    "shop/colour": "select\nChoices: Red, Green\nChoices-C: red, green",
    "shop/days": "multiselect\nChoices: mon, tue, wed",
    "shop/fruit": "select\nChoices: ${fruit}",
    "shop/user": "string",
}
SHOP_CONFIG = """
[ ! -e /etc/shop.colour ] || db_set shop/colour "$(cat /etc/shop.colour)"
db_subst shop/fruit fruit apple, pear
for question in open colour days fruit user; do db_input low shop/$question || true; done
db_go
"""
# Like slapd, it takes its password once, and throws its data away when it is set up again.
VAULT = """
if [ -z "$2" ] || [ -n "$DEBCONF_RECONFIGURE" ]; then
    db_get vault/phrase; echo "the phrase is $RET"; echo "$RET" | md5sum > /etc/vault
    db_set vault/phrase ""; rm -f /srv/data
fi
"""
LOCKER = """
db_get locker/phrase; [ -z "$RET" ] || echo "$RET" | md5sum > /etc/locker; db_reset locker/phrase
"""
STUBBORN = """
echo ran >> /tmp/runs
db_get stubborn/name; [ -e /etc/stubborn.name ] || echo "$RET" > /etc/stubborn.name
db_get stubborn/motto; echo "$RET" > /etc/stubborn.motto
"""
SITES = """
for site in one two; do
    db_register sites/port "sites/$site/port"; db_input low "sites/$site/port" || true
done
db_go
"""
# It writes only once it has a password, which nobody but root is given.
SLY = 'db_get sly/phrase; [ -z "$RET" ] || echo written > /etc/sly.mark'
# Its config script turns one answer into another, which its postinst uses only once.
DERIVED = {"derived/size": "select\nChoices: small, big", "derived/bytes": "string"}
DERIVED_CONFIG = """
db_input low derived/size || true; db_go
db_get derived/size; db_set derived/bytes "${#RET}000"
"""
DERIVED_POST = 'db_get derived/bytes; [ -n "$2" ] || echo "$RET" > /etc/derived'
LICENCE = {"shared/accepted-licence": "boolean\nDefault: false"}
ACCEPT = 'db_get shared/accepted-licence; [ "$RET" = true ]'
FIXTURES = [
    asking("shop", SHOP, config=SHOP_CONFIG, post=keep(*SHOP)),
    asking("vault", {"vault/phrase": "password"}, post=VAULT),
    asking("locker", {"locker/phrase": "password"}, post=LOCKER),
    *(
        asking(
            "stubborn",
            {"stubborn/name": "string", "stubborn/motto": "string"},
            post=STUBBORN,
            version=version,
        )
        for version in ("1.0-1", "2.0-1")
    ),
    asking("sites", {"sites/port": "string"}, config=SITES, post=keep("sites/two/port")),
    asking("meddler", {"meddler/word": "string"}, config=keep("meddler/word"), post="true"),
    asking("sly", {"sly/phrase": "password"}, config=SLY, post="true"),
    asking("derived", DERIVED, config=DERIVED_CONFIG, post=DERIVED_POST),
    asking("fussy", {"fussy/word": "string"}, post=keep("fussy/word") + '[ "$RET" != bad ]'),
    asking("libeula", LICENCE, pre=ACCEPT, arch="native"),
    Fixture("licensed", repo="asks", only="apt", requires="libeula"),
    Fixture("growing", repo="asks", only="apt"),
    asking("growing", LICENCE, pre=ACCEPT, version="2.0-1"),
]


@pytest.fixture
def host(new_host):
    return new_host(fixtures=FIXTURES).subscribe("asks")


def answering(package, *items, **answers):
    return [state(package, *items, debconf={f"{package}/{q}": v for q, v in answers.items()})]


def check(host, states, prefix=""):
    host.command(states)
    return host.run(f"{prefix} pkgbatch check --plan /tmp/plan.json").code


def database(host):
    return host.sh("cat /var/cache/debconf/config.dat /var/cache/debconf/passwords.dat")


MISTAKES = {
    "open": ("maybe", "takes true or false, not 'maybe'"),
    "colour": ("gren", "(did you mean green?); its choices are red, green"),
    "days": (["mon", "sun"], "has no choice 'sun'"),
    "colur": ("red", "no package asks the question shop/colur (did you mean shop/colour?)"),
    "fruit": ("plum", "its choices are apple, pear"),
}


@pytest.mark.parametrize("installed", [False, pytest.param(True, marks=pytest.mark.long)])
def test_a_wrong_answer_fails_its_own_state_before_anything_changes(host, installed):
    if installed:
        host.have("shop")
    before = database(host)
    states = [
        state(question, "shop", hold=True, debconf={f"shop/{question}": value})
        for question, (value, _) in MISTAKES.items()
    ]
    rehearsal = host.apply(states, "--dry-run")
    outcome = host.apply([*states, state("alpha")])
    assert (list(outcome.difference), database(host)) == (["alpha"], before)
    assert not host.held()
    for question, (_, message) in MISTAKES.items():
        assert message in outcome.comment(question)
        # Only its config script knows the fruit, and a dry run runs none from an archive.
        unknowable = question == "fruit" and not installed
        assert ("only in a real run" if unknowable else message) in rehearsal.comment(question)


def test_answers_arrive_whole_and_follow_the_plan_and_the_hosts_files(host):
    def kept():
        return host.sh("cd /etc; cat shop.open shop.colour shop.days shop.user").splitlines()

    first = answering("shop", open="yes", colour="Green", days=["tue", "mon"], user=r"CORP\nancy")
    assert host.converge(first).states["shop"]["reconfigured"] == []
    assert kept() == ["true", "green", "tue, mon", r"CORP\nancy"]

    second = answering("shop", open="False", colour="red", user="a  b\\new\\")
    assert host.converge(second, transactions=0).comment("shop") == "reconfigured shop"
    assert kept() == ["false", "red", "tue, mon", "a  b\\new\\"]

    host.sh("echo green > /etc/shop.colour")
    assert check(host, second, AS_NOBODY) == 4
    assert host.apply(second).statuses == {"shop": "changed"}
    assert kept() == ["false", "red", "tue, mon", "a  b\\new\\"]


@pytest.mark.long
def test_files_that_only_root_can_read_are_no_evidence_for_others(host):
    states = answering("shop", colour="red")
    host.converge(states)
    assert check(host, states, AS_NOBODY) == 0
    host.sh("echo green > /etc/shop.colour; chmod 600 /etc/shop.colour")
    assert (check(host, states), check(host, states, AS_NOBODY)) == (4, 1)


@pytest.mark.long
def test_a_config_script_that_writes_files_writes_none_in_a_dry_run(host):
    host.converge(answering("meddler", word="one"))
    host.sh("echo edited > /etc/meddler.word")
    assert check(host, answering("meddler", word="two")) == 4
    assert host.sh("cat /etc/meddler.word") == "edited\n"
    host.converge(answering("meddler", word="two"), transactions=0)
    assert host.sh("cat /etc/meddler.word") == "two\n"


@pytest.mark.long
def test_a_config_script_that_runs_as_root_writes_nothing_in_a_dry_run(host):
    states = answering("sly", phrase="open-sesame")
    assert host.apply(states).report["ok"]
    host.sh("echo edited > /etc/sly.mark")
    assert (check(host, states), host.sh("cat /etc/sly.mark")) == (0, "edited\n")


@pytest.mark.long
def test_an_edit_that_no_script_reads_back_is_put_back_or_fails(host):
    states = answering("stubborn", name="ann", motto="a") + answering("shop", open=True)
    first, again = host.apply(states), host.apply(states)
    assert first.report["ok"]
    for outcome in (first, again):
        assert "only debconf's stored value was compared for shop/open" in outcome.comment("shop")
    assert "only debconf" not in again.comment("stubborn")

    host.sh("echo edited > /etc/stubborn.motto")
    assert check(host, states, AS_NOBODY) == 4
    assert host.apply(states).statuses["stubborn"] == "changed"
    assert host.sh("cat /etc/stubborn.motto") == "a\n"

    host.sh("echo edited > /etc/stubborn.name")
    assert "/etc/stubborn.name no longer has it" in host.apply(states).comment("stubborn")
    assert check(host, states) == 1
    host.sh("echo ann > /etc/stubborn.name")
    assert check(host, states) == 0


@pytest.mark.long
def test_an_answer_that_only_a_config_script_uses_is_not_taken_for_a_later_one(host):
    assert host.apply(answering("derived", size="small")).report["ok"]
    assert host.apply(answering("derived", size="big")).reason("derived") == "unsupported"
    assert host.sh("cat /etc/derived") == "5000\n"


def test_a_password_is_known_by_its_template_and_a_change_to_it_is_noticed(host):
    first, second = answering("vault", phrase="open-sesame"), answering("vault", phrase="simsim")
    assert host.apply(first).report["ok"]
    host.sh("touch /srv/data")
    assert "the phrase is ***" in host.sh("cat /var/log/apt/term.log")
    assert host.run("grep -r open-sesame /var/cache/debconf /var/log /var/lib/pkgbatch").code == 1
    assert "vault/phrase" not in host.sh("cat /var/cache/debconf/config.dat")

    assert "vault keeps its own value" in host.apply(second).comment("vault")
    assert (check(host, second), check(host, first), check(host, first, AS_NOBODY)) == (1, 0, 1)
    assert host.exists("/srv/data")


@pytest.mark.long
def test_a_wiped_password_can_be_changed_where_the_package_takes_it(host):
    for phrase, transactions in (("one-1", 1), ("two-2", 0), ("one-1", 0)):
        host.converge(answering("locker", phrase=phrase), transactions=transactions)
        assert host.sh("cat /etc/locker") == host.sh(f"echo {phrase} | md5sum")
        assert phrase not in database(host)


@pytest.mark.long
@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_an_answer_that_is_read_and_ignored_fails_in_every_run(host, version):
    host.converge(answering("stubborn", pin("stubborn", "1.0"), name="ann", motto="a"))
    changed = answering("stubborn", pin("stubborn", version), name="bob", motto="b")
    outcome = host.apply(changed)
    assert "/etc/stubborn.name still has the earlier answer" in outcome.comment("stubborn")
    assert outcome.comment("stubborn").endswith("did take effect: stubborn/motto")
    runs = host.sh("cat /tmp/runs")
    assert host.apply(changed).reason("stubborn") == "unsupported"
    assert (check(host, changed), check(host, changed, AS_NOBODY)) == (1, 1)
    assert host.sh("cat /tmp/runs") == runs

    host.sh("rm /etc/stubborn.name")
    host.converge(changed, transactions=0)
    assert host.sh("cat /etc/stubborn.name /etc/stubborn.motto") == "bob\nb\n"


@pytest.mark.long
def test_questions_that_a_script_registers_are_answered(host):
    assert "no package asks" in host.apply(answering("sites", **{"two/prot": 1})).comment("sites")
    assert "sites" not in host.installed()
    for port, transactions in ((80, 1), (81, 0)):
        host.converge(answering("sites", **{"two/port": port}), transactions=transactions)
        assert host.sh("cat /etc/sites.two.port") == f"{port}\n"
    for _ in range(2):
        assert not host.apply(answering("sites", **{"three/port": 1})).report["ok"]


@pytest.mark.long
def test_a_password_is_never_left_where_all_users_can_read_it(host):
    host.sh("echo 'locker locker/phrase string earlier' | debconf-set-selections")
    token = {"type": "password", "value": "t0ken"}
    host.converge([*answering("locker", phrase="one-1"), *answering("shop", user=token)])
    assert host.sh("cat /etc/shop.user") == "t0ken\n"
    assert host.sh("cat /etc/locker") == host.sh("echo one-1 | md5sum")
    assert host.run("grep -E 'locker/phrase|t0ken' /var/cache/debconf/config.dat").out == ""


@pytest.mark.long
def test_an_answer_that_failed_a_script_is_gone_in_the_next_run(host):
    assert host.apply(answering("fussy", word="bad"), balanced=False).reason("fussy") == "script"
    assert host.apply(answering("fussy", word="good"), balanced=False).report["ok"]
    assert host.apply(answering("fussy", word="bad")).reason("fussy") == "script"
    assert host.apply(answering("fussy", word="good")).report["ok"]
    assert host.sh("cat /etc/fussy.word") == "good\n"


def test_a_dependencys_shared_question_is_not_poisoned_by_a_failure(host):
    def accepting(answer):
        return [state("licensed", debconf={"shared/accepted-licence": answer})]

    assert host.apply(accepting(False)).reason("licensed") == "script"
    assert host.apply(accepting(True)).statuses == {"licensed": "changed"}
    assert "* shared/accepted-licence: true" in host.sh("debconf-show libeula:amd64")
    assert check(host, accepting(True)) == 0


@pytest.mark.long
@pytest.mark.parametrize("how", [{"packages": ["growing"], "ensure": "latest"}, {"upgrade": "all"}])
def test_an_upgrade_gets_the_answers_that_its_new_version_needs(host, how):
    host.have("growing=1.0-1")
    host.converge([{"id": "it", "debconf": {"shared/accepted-licence": "yes"}, **how}])
    assert host.installed()["growing"] == "2.0-1"


@pytest.mark.long
def test_a_dry_run_says_so_when_an_archive_is_not_at_hand(new_host):
    host = new_host(fixtures=FIXTURES)
    host.subscribe("asks", root=host.serve(folder="/own"))
    wrong = answering("shop", colour="gren")
    assert "not every answer was checked" in host.apply(wrong, "--dry-run").comment("shop")
    local = answering("shop", "/own/apt/asks/shop_1.0-1_all.deb", colour="gren")
    assert "has no choice" in host.apply(local, "--dry-run").comment("shop")
    assert "has no choice" in host.apply(wrong).comment("shop")
    assert "has no choice" in host.apply(wrong, "--dry-run").comment("shop")  # It is in the cache.
