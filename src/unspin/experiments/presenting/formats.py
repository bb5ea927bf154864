"""A report in the format that was asked for."""

import json

from unspin.experiments.presenting import document, redaction, tune_view, verify_view
from unspin.experiments.tune.report import TuneReport
from unspin.experiments.verify.report import VerifyReport
from unspin.report.terminal import Screen


def format_report(
    report: VerifyReport | TuneReport, output_format: str = "text", redact: bool = False, screen: Screen | None = None
) -> str:
    """`output_format` is text, json, markdown or html."""
    if isinstance(report, VerifyReport):
        report = redaction.redact_verify(report) if redact else report
        data, content = verify_view.as_json(report), verify_view.document(report)
    else:
        report = redaction.redact_tune(report) if redact else report
        data, content = tune_view.as_json(report), tune_view.document(report)
    if output_format == "json":
        return json.dumps(data, indent=2) + "\n"
    if output_format == "html":
        return document.as_html(content)
    return (
        document.as_markdown(content) if output_format == "markdown" else document.as_text(content, screen or Screen())
    )
