"""Names without a plan, and files of other tools."""

import pytest

from pkgbatch import PlanError, load

CLEAN = ["jq", "tree>=2,<3", "g++"]


def ids(**sources):
    return [state.id for state in load(**sources).states]


@pytest.mark.parametrize(
    "text",
    [
        b"jq\ntree>=2,<3\ng++",
        "jq\r\ntree>=2,<3\r\ng++\r\n".encode("utf-16"),
        "\ufeff# tools\r\njq,\xa0tree >= 2, < 3 ,\r\n\r\n\tg++  # C++\r\njq".encode(),
        b"- jq\n- 'tree>=2,<3'\n- \"g++\"\n",
        b"jq \\\n  tree>=2,<3 \\\n  g++\n",
        b"jq\rtree>=2,<3\rg++",
    ],
    ids=range(6),
)
def test_a_loosely_typed_list_equals_a_clean_one(write, text):
    assert ids(packages_from=[write("names", text)]) == ids(packages=CLEAN) == CLEAN


def test_dpkgs_selections_give_what_is_installed_and_held(write):
    text = "jq\t\t\tinstall\nlibc6:amd64\t\thold\nnano\t\tdeinstall\n"
    states = load(packages_from=[write("names", text)]).states
    assert [(state.id, state.hold) for state in states] == [("jq", None), ("libc6:amd64", True)]


def test_names_that_are_added_to_selections_by_hand_do_not_bring_back_the_removed(write):
    text = "jq\nnano\t\tdeinstall\nvim\t\tpurge\njq\t\thold\ntree  # mine\ncurl >= 7\n"
    states = load(packages_from=[write("names", text)]).states
    assert [(s.id, s.hold) for s in states] == [("jq", True), ("tree", None), ("curl>=7", None)]


@pytest.mark.parametrize("line", ["nano deinstall tree", "nano\tdeinstalltree", "nano deinstal"])
def test_a_line_of_selections_that_could_be_read_two_ways_is_refused(write, line):
    with pytest.raises(PlanError, match="names:2: this file lists dpkg's selections"):
        load(packages_from=[write("names", f"jq install\n{line}\n")])


def test_a_url_gives_its_state_an_id_without_its_tokens():
    urls = [f"https://deploy:hunter2@acme.example/{token}/agent.deb?t=1" for token in "aba"]
    shown = "https://***@acme.example/***/agent.deb?***"
    assert ids(packages=urls) == [shown, f"{shown} (2)"]


def test_a_pattern_may_not_purge_what_another_state_wants(write):
    plan = "states: [{id: a, packages: ['log*'], ensure: purged}, {id: b, packages: [logrotate]%s}]"
    with pytest.raises(PlanError, match="logrotate"):
        load(write("plan.yaml", plan % ""))
    assert len(load(write("plan.yaml", plan % ", require: [a]")).states) == 2


def test_a_package_file_needs_no_folder(write):
    (state,) = load(packages=[write("acme.deb", "")]).states
    assert state.packages[0].name == "./acme.deb"


@pytest.mark.parametrize(
    ("flag", "name", "text", "expected"),
    [
        ("--", "p.yaml", "packages: [jq]", "write `--plan p.yaml`"),
        ("--", "names.txt", "jq", "write `--packages-from names.txt`"),
        ("--packages-from", "p", "packages:\n- jq", "p:1: this looks like a plan"),
        ("--packages-from", "b", "jq\ngcc [platform:rpm]", "b:2: a list has no [selectors]"),
        ("--packages-from", "n", "jq\n--force", "n:2: state '--force'"),
        ("--plan", "bindep.txt", "jq\ngcc [compile]", "use --packages-from"),
        ("--plan", "c.yaml", "#cloud-config\npackage_upgrade: true", "upgrade: all"),
        ("--plan", "p.sls", "packages: {pkgs: {wanted: [jq]}}", "write `packages: {install:"),
        ("--plan", "s.sls", "jq: pkg.installed", "a plan looks like `packages: [jq, tree]`"),
    ],
)
def test_a_file_in_the_wrong_place_gets_the_form_to_write(write, cli, flag, name, text, expected):
    done = cli("validate", flag, write(name, text))
    assert (done.returncode, expected in done.stderr) == (2, True), done.stderr


def test_a_name_that_only_looks_like_a_file_is_a_name(write):
    assert ids(packages=["python3-ruamel.yaml"]) == ["python3-ruamel.yaml"]
    with pytest.raises(PlanError, match="cannot read it"):
        load(packages_from=["missing"])


def test_names_may_stand_among_the_options(cli):
    assert "  tree: tree" in cli("plan", "jq", "--format", "text", "tree").stdout


def test_only_names_need_the_current_directory(write, tmp_path, monkeypatch):
    plan, gone = tmp_path / write("plan.yaml", "packages: [jq]"), tmp_path / "gone"
    gone.mkdir()
    monkeypatch.chdir(gone)
    gone.rmdir()
    assert [state.id for state in load(plan).states] == ["packages"]
    with pytest.raises(PlanError, match="the current directory no longer exists"):
        load(packages=["jq"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("jq\n#if ARCHITECTURES i386\nmemtest\n#endif", "2: this is a condition of live-build"),
        ("! Packages Priority standard", "1: this is live-build's directive"),
        ("\nListing... Done\n", "2: this is the output of `apt list`"),
        ("jq/oldstable,now 1.6-2.1 amd64 [installed]", "1: this is the output of `apt list`"),
        ("Desired=Unknown/Install/Remove/Purge/Hold", "1: this is the output of `dpkg --list`"),
        ("ii  jq   1.6-2.1  amd64  a JSON processor", "1: this is the output of `dpkg --list`"),
        (
            "Installed Packages\njq.x86_64  1.6-1.el9  @baseos",
            "1: this is the output of `dnf list`",
        ),
        ("jq.x86_64  1.6-1.el9  @baseos", "1: a version stands beside a name"),
        ("jq\t1.6-2.1", "1: a version stands beside a name"),
        ("tzdata\t2025b-0+deb12u1\njq\t1:1.6", "2: a version stands beside a name"),
        (
            "jq\n:repo:deb http://a.example stable main",
            "2: this line of an Aptfile adds a repository",
        ),
        ("%packages\n@core\n%end", "1: this is a section of a kickstart file"),
        ("@core\n-plymouth", "2: a name after - is kickstart's"),
        ("@Development Tools", "1: a group's name with a space needs quotes"),
        ("Tools for the web server\nnginx", "1: this reads like a heading"),
        ("my tools:\njq", "1: this reads like a heading"),
        ("sudo apt-get -y install jq", "1: this is a command"),
        ('brew "jq"', "1: this is a line of a Brewfile"),
        ('["jq", "tree"]', "1: this is a JSON list"),
    ],
    ids=range(19),
)
def test_another_tools_list_is_refused_with_its_real_cause(write, text, cause):
    with pytest.raises(PlanError) as raised:
        load(packages_from=[write("list", text)])
    assert str(raised.value).startswith(f"list:{cause}")


def test_the_listings_of_dnf_and_rpm_lose_only_their_headings_and_keys(write):
    text = "Packages installed by user\njq-1.6-19.el9.x86_64\ngpg-pubkey-8483c65d-5ccc5b19\n"
    assert ids(packages_from=[write("list", text)]) == ["jq-1.6-19.el9.x86_64"]


def test_names_that_only_resemble_another_format_are_names(write):
    lines = [
        "#if need be, add more",
        "Judy at 7zip 389-ds 0ad",
        "apt dnf yum",
        "@core NetworkManager",
    ]
    text = "\n".join([*lines, "python3.11 jq >= 1.6  # as of 1.2 [old], for apt install x"])
    assert ids(packages_from=[write("list", text)]) == [
        *" ".join(lines[1:]).split(),
        "python3.11",
        "jq>=1.6",
    ]
