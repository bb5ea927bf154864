"""The writer for other programs."""

import json

from unspin.report.result import Result, Screen


def write(result: Result, _screen: Screen, _verbose: bool) -> str:
    return json.dumps(result.to_dict(), indent=2) + "\n"
