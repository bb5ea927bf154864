from pathlib import Path

from tests.support.commands import unspin
from unspin.rules import all_rules, find_rule


def test_lists_every_rule():
    listed = [line.split()[0] for line in unspin("explain").stdout.splitlines()]
    assert listed == [rule.name for rule in all_rules()]


def test_each_file_in_rules_is_the_rule_of_its_name():
    files = {path.stem for path in (Path(__file__).parents[2] / "src/unspin/rules").glob("[!_]*.py")}
    assert files == {rule.name.replace("-", "_") for rule in all_rules()}


def test_explains_a_rule_in_its_own_words():
    rule, text = find_rule("static-tls"), " ".join(unspin("explain", "static-tls").stdout.split())
    assert all(part in text for part in (rule.what, rule.why, rule.fix, rule.source))


def test_an_unknown_rule_gets_the_list():
    result = unspin("explain", "duplicate", check=False)
    assert result.returncode == 2
    assert "duplicate-openmp" in result.stderr


def test_the_rules_page_is_current():
    page = (Path(__file__).parents[2] / "docs/rules.md").read_text()
    assert page == unspin("explain", "--format", "markdown").stdout, "unspin explain --format markdown > docs/rules.md"
