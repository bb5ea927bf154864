"""The writers, on a document that has nothing to do with threads."""

import re

import pytest

from unspin.errors import UnspinError
from unspin.report import FORMATS
from unspin.report.document import Card, Cell, Chart, Document, Facts, Note, Paragraph, Point, Table, Verdict
from unspin.report.result import Result

FOR_PEOPLE = sorted(FORMATS.keys() - {"json"})


class Shown(Result):
    def __init__(self, *blocks):
        self.blocks = blocks

    def to_dict(self):
        return {}

    def to_document(self):
        return Document("title", self.blocks)

    def redacted(self):
        return self


@pytest.mark.parametrize("output_format", FOR_PEOPLE)
def test_every_text_of_every_block_is_shown_and_none_can_command_a_terminal(output_format):
    texts = [f"word{number:02}\x1b[2J" for number in range(13)]
    take = iter(texts).__next__
    report = Shown(
        Facts([(take(), take())]),
        Table("key", "title", [take()], [[take()], [Cell(take(), "good")]], brief_rows=2),
        Card("error", "name", take(), [take()], take(), "footer"),
        Paragraph(take(), take()),
        Note(take()),
        Verdict(take(), "good", take()),
    ).render(output_format)
    assert sorted(re.findall(r"word\d\d", report)) == [text[:6] for text in texts]
    assert "\x1b" not in report


@pytest.mark.parametrize("output_format", FOR_PEOPLE)
def test_a_page_leads_with_the_verdict_and_a_terminal_keeps_the_order(output_format):
    report = Shown(Paragraph("detail"), Verdict("answer")).render(output_format)
    assert (report.index("detail") < report.index("answer")) == (output_format == "text")


@pytest.mark.parametrize(("output_format", "hidden"), [("text", 2998), ("markdown", 2970), ("html", 1000)])
def test_a_long_table_says_how_much_is_left_out(output_format, hidden):
    report = Shown(Table("key", "title", ["column"], [["cell"]] * 3000, brief_rows=2)).render(output_format)
    assert report.count("cell") == 3000 - hidden
    assert f"and {hidden} more" in report


def outlines(chart, element):
    found = re.findall(rf'<{element} [^>]*points="([^"]*)"', Shown(chart).render("html"))
    return [[tuple(map(float, pair.split(","))) for pair in points.split()] for points in found]


def test_a_layer_rests_on_the_one_below():
    series = [("low", [Point(1, 1), Point(2, 3)]), ("high", [Point(1, 2), Point(2, 2)])]
    low, high = outlines(Chart("key", "title", "x", "y", series, is_stacked=True), "polygon")
    assert high[4:] == low[:4][::-1]
    zero = low[-1][1]
    assert [(zero - y) / (zero - low[0][1]) for _, y in high[:4]] == pytest.approx([3, 3, 5, 5], rel=0.01)


def test_a_curve_skips_its_hollow_points():
    series = [("curve", [Point(0, 1), Point(1, 9, is_hollow=True), Point(2, 1)])]
    ((first, last),) = outlines(Chart("key", "title", "x", "y", series, categories=["a", "b", "c"]), "polyline")
    assert first[0] < last[0]
    assert first[1] == last[1]


def test_an_unknown_format_gets_the_list():
    with pytest.raises(UnspinError, match="text, json, markdown, html"):
        Shown().render("pdf")
