import sys

import click


@click.command("explain")
@click.argument("rule", required=False)
@click.option("--format", "output_format", type=click.Choice(["text", "markdown"]), default="text", show_default=True)
def command(rule: str | None, output_format: str) -> None:
    """Say what a rule of the doctor finds, why it matters and how to fix it. Without RULE, list the rules."""
    from unspin.diagnosis.explanations import rules_as_markdown, rules_as_text
    from unspin.report.result import Screen
    from unspin.rules import all_rules, find_rule

    rules = all_rules() if rule is None else (find_rule(rule),)
    text = rules_as_markdown(rules) if output_format == "markdown" else rules_as_text(rules, Screen.of(sys.stdout))
    click.echo(text, nl=False)
