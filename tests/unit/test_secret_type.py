"""A secret cannot be shown by accident, and the scrubber finds it however it arrives."""

import base64
import copy
import json
import pickle
import shlex
import subprocess
from urllib.parse import quote

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from pkgbatch import Secret
from pkgbatch.protocol.encoding import decode, encode
from pkgbatch.protocol.records import Answer, Scripts
from pkgbatch.protocol.scrubber import Scrubber, Tail

WORD = "swordfish"


def scrubber_of(*values):
    scrubber = Scrubber()
    scrubber.add(map(Secret, values))
    return scrubber


def test_no_way_of_printing_shows_it():
    secret = Secret(WORD)
    shown = [str(secret), repr([secret]), f"{secret:>20}", "%s %r" % (secret, secret)]  # noqa: UP031
    shown += [json.dumps(secret, default=str), repr(KeyError(secret))]
    assert [text for text in shown if WORD in text or "***" not in text] == []
    assert copy.deepcopy(secret).reveal() == WORD


@pytest.mark.parametrize("dump", [json.dumps, pickle.dumps, yaml.dump, vars, "".join])
def test_it_cannot_be_dumped(dump):
    with pytest.raises(TypeError):
        dump(Secret(WORD))


def test_it_reaches_a_worker_as_a_secret():
    env = (("A", Secret(WORD)), ("TZ", Secret("Etc/UTC")))
    scripts = decode(encode(Scripts(env, True, (Answer("a/b", "password", Secret("hunter2")),))))
    assert scripts.variables == {"A": WORD, "TZ": "Etc/UTC"}
    assert [secret.reveal() for secret in scripts.secrets] == ["hunter2", WORD]
    assert WORD not in repr(scripts)


@pytest.mark.parametrize(
    ("secrets", "text", "masked"),
    [
        (["abcd"], "abcd, abc", "***, abc"),
        (["abc", "    ", ""], "abc     d", "abc     d"),
        (["abcdef", "defghi"], "<abcdefghi>", "<***>"),
        (["abcd", "xabcdx"], "xabcdx abcd", "*** ***"),
        (["abab"], "<ababab>", "<***>"),
        (["ab\ncd"], "ab\ncd ab\r\ncd ab", "*** *** ab"),
        (["first\r\nsecond\n"], "> first\n> second", "> ***\n> ***"),
        (["p\xe4ss.*"], "p\xe4ss.* p\xe4ssword", "*** p\xe4ssword"),
    ],
)
def test_what_is_masked(secrets, text, masked):
    scrubber = scrubber_of(*secrets)
    assert (scrubber.mask(text), scrubber.mask(text.encode())) == (masked, masked.encode())


@given(st.lists(st.text("ab", min_size=4, max_size=7)), st.lists(st.text("abc", max_size=9)))
def test_just_what_a_secret_covers_is_hidden_wherever_the_chunks_end(secrets, chunks):
    text, scrubber = "".join(chunks), scrubber_of(*secrets)
    stream = scrubber.stream()
    streamed = b"".join([*(stream.feed(chunk.encode()) for chunk in chunks), stream.finish()])
    starts = ((at, s) for s in secrets for at in range(len(text)) if text.startswith(s, at))
    covered = {at + offset for at, secret in starts for offset in range(len(secret))}
    left = "".join(letter for at, letter in enumerate(text) if at not in covered)
    assert (streamed.decode(), scrubber.mask(text).replace("*", "")) == (scrubber.mask(text), left)


def test_a_limit_cannot_cut_a_secret_of_several_words():
    secret = "correct horse battery staple"
    for limit in range(1, 40):
        tail = Tail(scrubber_of(secret), limit)
        tail.feed(f"{'x ' * 50}{secret} .".encode())
        tail.finish()
        assert set(tail.text()) <= set("x*. ")
    assert tail.text().endswith("x *** .")


@pytest.mark.parametrize("command", ['set -x; : "$A"', 'ls "$A"', 'printf %q "$A"', "export -p"])
def test_a_secret_is_masked_as_programs_quote_it(command):
    value, scrubber = "Tr0ub'4dor &\"3x\\yz", Scrubber()
    scrubber.add([Secret(value)])
    done = subprocess.run(["bash", "-c", command], env={"A": value}, capture_output=True, text=True)
    forms = [
        done.stdout + done.stderr,
        json.dumps(value),
        quote(value, safe=""),
        shlex.quote(value),
    ]
    assert all("4dor" in form and "4dor" not in scrubber.mask(form) for form in forms)


def test_a_secret_is_masked_in_the_trace_of_a_comparison():
    scrubber, command = Scrubber(), ["bash", "-xc", '[[ $A == "$A" ]]']
    scrubber.add([Secret("plaintoken")])
    done = subprocess.run(command, env={"A": "plaintoken"}, capture_output=True, text=True)
    assert scrubber.mask(done.stderr) == "+ [[ *** == *** ]]\n"


@pytest.mark.parametrize("before", ["", "a:", "ab:", "abc:"])
def test_a_secret_is_masked_in_base64_whatever_stands_before_it(before):
    scrubber = Scrubber()
    scrubber.add([Secret("swordfish-1234")])
    header = base64.b64encode(f"{before}swordfish-1234\n".encode()).decode()
    start, end = scrubber.mask(header).split("***")
    assert len(start) <= len(before) * 4 // 3 + 1
    assert len(end) <= 4
