"""This module finds the question that an answer is for, and says whether the answer fits it."""

import difflib
import re
from typing import Collection, Dict, Iterable, List, NamedTuple, Optional, Sequence, Tuple

from pkgbatch.protocol import scrubber
from pkgbatch.protocol.records import BOOLEANS, Answer
from pkgbatch.workers.apt.debconf import notes
from pkgbatch.workers.apt.debconf.client import StoredQuestion
from pkgbatch.workers.apt.debconf.control_files import SCRIPTS, DebPackage, HostPackages, Template

_VARIABLE = re.compile(r"(?<!\\)\$\{([^{}]+)\}")
_REGISTER = re.compile(
    r"""(?m)^[^#\n]*?(?:db_register|\bregister ?\()\s*([^\s,]+),?\s+([^\s;)]+)"""
)
_SCRIPT_VARIABLE = re.compile(r"\$\{[^}]*\}?|\$\(.*|\$\w+")
_PASSWORD_LIKE = re.compile("(?i)pass|secret|pw|token")
_MOST_CHOICES = 80


class Question(NamedTuple):
    """Joins a question with the plan's answer, spelt as debconf spells it."""

    name: str
    answer: str
    template: Template
    owners: List[DebPackage]
    """These packages ask it. The list is empty if none does."""
    stored: Optional[StoredQuestion]
    is_secret: bool
    is_presumed: bool
    """This is true if nothing names the question yet, but a script may register it."""

    @property
    def kind(self) -> str:
        """Returns the type to store it as, which decides whether all users can read it."""
        return "password" if self.is_secret else self.template.type

    @property
    def value(self) -> str:
        """Returns the value that the package was last known to have."""
        earlier = notes.earlier_value(self.stored)
        if earlier is not None:
            return earlier
        return self.stored.value if self.stored else self.template.default

    @property
    def is_being_changed(self) -> bool:
        return notes.earlier_value(self.stored) is not None

    def is_answered_by(self, value: str) -> bool:
        if self.template.type == "multiselect":
            return set(split(value)) == set(split(self.answer))
        return value.split() == self.answer.split() if not self.is_secret else value == self.answer


def find(
    answer: Answer, stored: Optional[StoredQuestion], packages: HostPackages, own: Sequence[str]
) -> Question:
    """Finds the question in templates, debconf or scripts. `own` has the state's packages."""
    name = answer.question
    owners = [package for package in packages.with_templates if package.template(name)]
    template = owners[-1].template(name) if owners else None
    presumed = False
    if not owners and stored and stored.is_real:  # A script has registered it.
        owners = packages.named(stored.owners)
        template = Template(stored.type, stored.default, stored.labels, stored.choices)
    if not owners:
        earlier = stored.owners if stored else []
        likely = packages.named([*own, name.partition("/")[0], *earlier])
        likely += [package for package in packages.incoming if package not in likely]
        owners, template, presumed = _asked_at_run_time(name, likely, packages)
    text = answer.value.reveal().strip()
    # Without a template and a type, the name is all that there is to go by.
    like_a_password = _PASSWORD_LIKE.search(name) and text.lower() not in BOOLEANS
    likely_type = "password" if like_a_password else "string"
    template = template or Template(stored.type if stored else answer.type or likely_type)
    secret = template.type == "password" or (template.type, answer.type) == ("string", "password")
    if secret:
        scrubber.known.add([answer.value])
    return Question(name, _spelt(text, template), template, owners, stored, secret, presumed)


def _asked_at_run_time(
    name: str, likely: Sequence[DebPackage], packages: HostPackages
) -> Tuple[List[DebPackage], Optional[Template], bool]:
    """Finds the owners of a question that scripts create, its template, and whether we guessed."""
    prefix, _, rest = name.partition("/")
    for package in likely:
        for script in SCRIPTS:
            for model, registered in _REGISTER.findall(package.text(script)):
                parts = _SCRIPT_VARIABLE.split(re.sub("[\"']", "", registered))
                if re.fullmatch(".+".join(map(re.escape, parts)), name):
                    return [package], package.template(model.strip("\"'")), len(parts) > 1
        # A library, such as dbconfig-common, registers its own templates under its user's name.
        for library in packages.with_templates:
            borrowed = library.template(f"{library.name}/{rest}")
            if borrowed and package.name == prefix and package.mentions(library.name):
                return [package], borrowed, not package.mentions(name)
    return [package for package in likely if package.mentions(name)], None, False


def _spelt(value: str, template: Template) -> str:
    """Spells an answer as debconf stores it, such as `true` for `yes`."""
    if template.type == "boolean":
        return BOOLEANS.get(value.lower(), value)
    if template.type not in ("select", "multiselect"):
        return value
    # Whoever answers at a terminal sees the labels, so those will do as well.
    labels, choices = split(template.labels), split(template.choices)
    meaning = dict(zip(labels, choices)) if len(labels) == len(choices) else {}
    meaning.update(zip(choices, choices))
    if template.type == "select":
        return meaning.get(value, value)
    return ", ".join(meaning.get(item, item).replace(",", r"\,") for item in split(value))


def split(text: str) -> List[str]:
    """Splits a list of choices as debconf does."""
    items = re.split(r"(?<!\\),\s+", text)
    return [re.sub(r"\\([, ])", r"\1", item) for item in items if item]


def has_open_choices(question: Question) -> bool:
    """Says whether the config script fills in the choices, as it does for the locales."""
    return bool(_VARIABLE.search(question.template.choices or question.template.labels))


def objection(
    question: Question, variables: Optional[Dict[str, str]] = None, unlisted: Collection[str] = ()
) -> str:
    """Says why the answer does not fit. Open choices are judged only if they can be filled in.

    The package also takes the `unlisted` items, though it does not offer them.
    """
    template, answer = question.template, question.answer
    if template.type == "boolean" and answer not in ("true", "false"):
        return f"{question.name} takes true or false, not {answer!r}"
    if template.type not in ("select", "multiselect"):
        return ""
    text = template.choices or template.labels
    known = variables or {}
    if not all(map(known.get, _VARIABLE.findall(text))):
        return ""
    choices = split(_VARIABLE.sub(lambda match: known[match.group(1)], text))
    items = split(answer) if template.type == "multiselect" else [answer]
    for item in items:
        if choices and item not in choices and item not in unlisted:
            return f"{question.name} has no choice {item!r}{_offer(item, choices)}"
    return ""


def _offer(item: str, choices: List[str]) -> str:
    hint = _did_you_mean(item, choices)
    if len(choices) <= _MOST_CHOICES:
        return f"{hint}; its choices are {', '.join(choices)}"
    nearest = difflib.get_close_matches(item, choices, 20, 0)
    return f"{hint}; the nearest of its {len(choices)} choices are {', '.join(nearest)}"


def _did_you_mean(word: str, words: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(word, words, 1)
    return f" (did you mean {nearest[0]}?)" if nearest else ""


def unknown(name: str, packages: HostPackages) -> str:
    names = [other for package in packages.with_templates for other in package.templates]
    return f"no package asks the question {name}{_did_you_mean(name, names)}"
