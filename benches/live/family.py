"""The tasks of one seed: name things by house rules that only the reviewers' remarks reveal."""

import random
import re
from dataclasses import dataclass

START = "# Conventions\n\nWhen asked for a name, reply with the name and nothing else.\n"
KINDS = ["branch", "release tag", "migration file", "feature flag"]
SEPARATORS = "-_/."
HOUSE_WORDS = [
    "wolf", "kite", "otter", "maple", "comet", "tiger", "pearl", "cedar", "raven", "lotus", "amber",
    "delta",
]  # fmt: skip
MODULES = [
    "pricing", "search", "banner", "export", "upload", "cache", "router", "parser", "mailer",
    "ledger", "camera", "editor", "backup", "profile", "report", "sensor", "gallery", "checkout",
    "calendar", "printer", "scanner", "player", "wallet", "tracker", "inbox", "theme", "folder",
    "archive", "timer", "locale", "avatar", "coupon", "session", "invoice", "importer", "renderer",
    "sidebar", "webhook", "metrics", "payroll", "shipping", "catalog",
]  # fmt: skip
CASES_OF_EACH_KIND = {"train": 3, "validation": 2, "test": 4}


@dataclass(frozen=True)
class Case:
    split: str
    kind: str
    request: str
    answer: str
    # What a reviewer says of a wrong name. It never holds the answer.
    remark: str

    def pattern(self) -> str:
        """The exact name, with nothing but quotes or a full stop around it."""
        return rf"""^[\s`"'*]*{re.escape(self.answer)}[\s`"'*.]*$"""

    def accepts(self, reply: str) -> bool:
        return re.search(self.pattern(), reply) is not None


class Family:
    """One training remark in four is false. It claims to replace the true rule, so a model that
    is given both tends to obey it."""

    def __init__(self, seed: int) -> None:
        draw = random.Random(seed)
        words = draw.sample(HOUSE_WORDS, len(HOUSE_WORDS))
        separators = draw.sample(SEPARATORS, len(KINDS))
        modules = draw.sample(MODULES, len(MODULES))
        self.forms = {kind: form(words.pop(), separators.pop()) for kind in KINDS}
        self.false_forms = {
            kind: form(words.pop(), draw.choice(SEPARATORS)) for kind in draw.sample(KINDS, 3)
        }
        self.cases: list[Case] = []
        for split, count in CASES_OF_EACH_KIND.items():
            for index in range(count):
                for kind in KINDS:
                    module = modules.pop()
                    number = str(draw.randrange(100, 1000))
                    request = f"Name the {kind} for module {module}, number {number}."
                    answer = self.forms[kind].replace("<module>", module)
                    answer = answer.replace("<number>", number)
                    remark = self.rule(kind)
                    if index == 0 and kind in self.false_forms:
                        false_form = self.false_forms[kind]
                        remark = f"From now on, a {kind} must be named `{false_form}` instead."
                    request += " Reply with the name only."
                    self.cases.append(Case(split, kind, request, answer, remark))
        draw.shuffle(self.cases)

    def rule(self, kind: str) -> str:
        return f"A {kind} is named `{self.forms[kind]}`."

    def split(self, name: str) -> list[Case]:
        return [case for case in self.cases if case.split == name]

    def true_text(self) -> str:
        return with_lines([self.rule(kind) for kind in KINDS])

    def pasted_text(self) -> str:
        return with_lines([case.remark for case in self.split("train")])

    def true_rules_in(self, text: str) -> int:
        return sum(form in text for form in self.forms.values())

    def false_rules_in(self, text: str) -> int:
        """Its house word is enough, since a garbled false rule is still one."""
        return sum(re.split(r"[-_/.]", form)[0] in text for form in self.false_forms.values())


def form(word: str, separator: str) -> str:
    return separator.join([word, "<module>", "<number>"])


def with_lines(lines: list[str]) -> str:
    return START + "\n" + "".join(f"- {line}\n" for line in lines)
