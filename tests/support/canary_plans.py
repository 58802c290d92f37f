"""A plan with a distinct secret in every place that takes one, and where each may then be."""

from tests.support.canaries import MEANWHILE, repository, url
from tests.support.canary.inside import SERVER, secret
from tests.support.plans import state, step

BLAB = "/canary/blab"
_LOGINS = {"userinfo", "token", "password", "inline"}
_ADDRESSES = {*_LOGINS, "query", "list"}
_ANSWERS = {"answer", "answerfile"}
_VARIABLES = {"env", "envvar", "envfile", "failenv"}
_TRIED = {*_ADDRESSES, "absent", "refused"}
_URLS = {kind + guard for kind in ("key", "url") for guard in ("login", "path", "query")}
HOLDERS = {
    r"/etc/apt/auth\.conf\.d/pkgbatch-\w+\.conf": _LOGINS,
    r"/etc/yum\.repos\.d/\w+\.repo": _ADDRESSES,
    r"/var/cache/debconf/passwords\.dat(-old)?": _ANSWERS,
    # The vendor's list of mirrors repeats the token.
    r"/var/cache/.*/six(-\w+)?/mirrorlist(\.txt)?": {"list"},
    # The manager reads these copies to try a repository, and in a dry run.
    rf"{MEANWHILE}/var/tmp/pkgbatch-.*/((sources|logins)/[\w.-]+|six[^/]*/mirrorlist.*)": _TRIED,
    # With this, the run after a kill can finish the transaction.
    rf"{MEANWHILE}/var/lib/pkgbatch-unfinished-\w+\.json": _ANSWERS | _VARIABLES,
    # yum copies the settings of every repository to its history.
    r"/var/lib/yum/history/.*/config-repos": _ADDRESSES,
    # dnf 4 and yum collect a script's output here.
    rf"{MEANWHILE}/var/tmp/pkgbatch-.*/tmp\w+": _ADDRESSES | _ANSWERS | _VARIABLES | _URLS,
}


def _download(host, guard, name, package):
    path = f"apt/loose/{package}_1.0-1_all.deb"
    path = path if host.apt else f"rpm/loose/{package}-1.0-1.noarch.rpm"
    checksum = host.run(f"sha256sum /own/{path}").out[:64] or "0" * 64
    return {"url": url(guard, name, path), "sha256": checksum}


def _repositories(watch):
    host, plain = watch.host, f"http://{SERVER}/login/{{}}/{{{{}}}}"
    password = {"from_file": watch.keep("password", secret("password") + "\n")}
    found = [
        repository("one", url("login", "userinfo", "{}")),
        repository("two", url("token", "token", "{}")),
        repository("three", plain.format("password"), username="deploy", password=password),
        repository("four", plain.format("inline"), username="deploy", password=secret("inline")),
        repository("five", url("query", "query", "{}")),
        repository("six", url("query", "list", "mirrors/{}")),
    ]
    for source in (each["repository"] for each in found[4:]):
        del source["apt"]  # apt appends its own paths to a query
    six = found[5]["repository"]["rpm"]
    six["mirrorlist"] = six.pop("baseurl")
    keys = [url(guard, f"key{guard}", "key.asc") for guard in ("login", "path", "query")]
    found[0]["repository"].update(key=keys, fingerprint=host.sh("cat /own/fingerprint"))
    return found


def working_states(watch):
    host = watch.host
    watch.keep("variables", f"export TAKEN={secret('envvar')}\n")
    env = {
        "MYSQL_PWD": secret("env"),
        "FIRST": {"from_env": "TAKEN"},
        "SECOND": {"from_file": watch.keep("second", secret("envfile"))},
    }
    repositories = _repositories(watch)
    ids = [each["id"] for each in repositories[: 4 if host.apt else 6]]
    guards = ("path", "query", "login")
    answers = {"blabber/unlock": secret("answer")}
    return [
        *repositories,
        state("private", *(f"from-{name}" for name in ids), require=ids),
        state("urls", *(_download(host, g, f"url{g}", f"by-{g}") for g in guards)),
        state("blabber", env=env, debconf=answers, require=["one"]),
    ]


def failing_states(watch):
    host = watch.host
    answers = {
        "failing-blabber/unlock": {"from_file": watch.keep("apart/answer", secret("answerfile"))}
    }
    lost_key = repository("lostkey", url("open", "any", "{}"))
    lost_key["repository"].update(key=url("path", "lostkey", "gone.asc"), fingerprint="A" * 40)
    tampered = {**_download(host, "path", "tampered", "by-path"), "sha256": "1" * 64}
    return [
        state("failing-blabber", env={"A": secret("failenv")}, debconf=answers, require=["one"]),
        step("step", f"{BLAB}; exit 1", env={"LICENCE": secret("stepenv")}),
        step("gate", onlyif=f"{BLAB}; kill -9 $$", env={"B": secret("gate")}),
        repository("refused", url("login", "refused", "{}").replace("/refused/", "/other/")),
        repository("absent", url("query", "absent", "{}")),
        lost_key,
        *(state(f"gone-{g}", _download(host, g, f"gone{g}", "gone")) for g in ("path", "login")),
        state("tampered", tampered),
        state("misspelt", url("path", "misspelt", "a.deb")),
    ]


def invalid_states():
    def source(name, **rpm):
        return {"id": name, "repository": {"rpm": rpm, "trusted": True}}

    return [
        source("a", baseurl=f"deploy:{secret('noscheme')}@{SERVER}/rpm"),
        source("b", baseurl=f"http://deploy:{secret('slash')}/x@{SERVER}/rpm"),
        source("c", baseurl=f"http://{SERVER}", password=secret("alone")),
        source("d", baseurl=f"http://{SERVER}", username="deploy", password=[secret("listed")]),
        source("e", mirrorlist=f"gopher://{SERVER}/{secret('scheme')}"),
        state("f", {"url": url("path", "unchecked", "a.deb")}),
        state("g", env={"A": [secret("envlist")]}),
        state("h", debconf={"h/unlock": secret("twolines") + "\nmore"}),
    ]
