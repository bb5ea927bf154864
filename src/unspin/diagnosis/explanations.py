"""Each rule's own text, for the terminal and for docs/rules.md."""

import textwrap
from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.padding import Padding

from unspin.diagnosis.glossary import Glossary
from unspin.report.document import Table
from unspin.report.result import Screen
from unspin.report.terminal import as_string, layout, plain
from unspin.rules._shared.rule import Rule

_INTRODUCTION = (
    "These are the faults that [`unspin doctor`](doctor.md) looks for. `unspin explain RULE` prints one entry. A "
    "*pool* is the threads that one library starts. The *budget* is how many threads a process can run at once. "
    + Glossary().explain("region", "team", "spin")
)


def rules_as_text(rules: Sequence[Rule], screen: Screen) -> str:
    """One rule in full, or a list of several."""
    if len(rules) == 1:
        return as_string(_text(rules[0]), screen)
    index = Table("rules", "Rules", ("", ""), [(rule.name, rule.title) for rule in rules])
    return as_string(layout([index], verbose=True), screen)


def rules_as_markdown(rules: Sequence[Rule]) -> str:
    blocks = []
    if len(rules) > 1:
        index = (f"| [{rule.name}](#{rule.name}) | {rule.title} |" for rule in rules)
        blocks += ["# Rules", _wrapped(_INTRODUCTION), "\n".join(["| Rule | Fault |", "| --- | --- |", *index])]
    for rule in rules:
        blocks += [f"## {rule.name}", f"{rule.title}."]
        blocks += [_wrapped(f"**{heading}.** {text}") for heading, text in _parts(rule)]
    return "\n\n".join(blocks) + "\n"


def _parts(rule: Rule) -> list[tuple[str, str]]:
    return [("What", rule.what), ("Why", rule.why), ("Fix", rule.fix), ("Source", rule.source)]


def _text(rule: Rule) -> Iterator[RenderableType]:
    yield plain(f"{rule.name}: {rule.title}", "bold")
    for heading, text in _parts(rule):
        yield ""
        yield plain(heading, "bold")
        yield Padding.indent(plain(" ".join(text.split())), 2)
    if words := Glossary().explain(rule.title, rule.what, rule.why, rule.fix):
        yield from ("", plain(words, "dim"))


def _wrapped(text: str) -> str:
    return textwrap.fill(" ".join(text.split()), 120, break_long_words=False, break_on_hyphens=False)
