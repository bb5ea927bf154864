"""The HTML report as Chromium lays it out."""

import html
import json
import os
import re
import shutil

import pytest

from tests.report.records import run_record
from tests.support.commands import run
from unspin.diagnosis import doctor

_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
)
# The report forbids scripts, so a page around it takes the measurements.
_MEASURE = """
<iframe style="width: %dpx; height: 900px" srcdoc="%s" onload="
  const page = this.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  document.body.textContent = JSON.stringify({
    layers: all('#timeline polygon').map(layer => [layer.textContent, layer.getBoundingClientRect().height]),
    regions: all('#regions tbody tr').map(row => row.innerText),
    foreign: all('script, img, link, b, [src], [href]').length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    border: this.contentWindow.getComputedStyle(all('.card')[0]).borderLeftWidth,
  })"></iframe>
"""


def measure(page, folder, width):
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if browser is None:
        pytest.skip("Chromium is not installed")
    (folder / "frame.html").write_text(_MEASURE % (width, html.escape(page)))
    flags = [*_FLAGS, f"--user-data-dir={folder / 'profile'}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
    dom = run(browser, *flags, "--dump-dom", (folder / "frame.html").as_uri(), timeout=200).stdout
    return json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.DOTALL)[1]))


@pytest.mark.parametrize("width", [1200, 380])
def test_the_page_shows_the_timeline_and_regions_with_names_as_text(tmp_path, width):
    name = "<img src=x><b>bold"
    seen = measure(doctor(record=run_record(name, OMP_NUM_THREADS=name)).render("html"), tmp_path, width)
    assert [label for label, height in seen["layers"] if height > 10] == ["main threads", "GNU OpenMP"]
    (region,) = seen["regions"]
    assert region.startswith(f"{name}_kernel")
    assert (seen["foreign"], seen["overflow"], seen["border"]) == (0, 0, "4px")
