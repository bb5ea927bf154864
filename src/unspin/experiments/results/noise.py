"""Takes out of a log what changes with speed or chance and is no result: timings, rates, bars, temporary paths."""

import re
import tempfile

MASK = "\N{HORIZONTAL ELLIPSIS}"

_NUMBER = r"\d{1,20}(?:[,_]\d{3}){0,5}(?:\.\d+)?(?:e[-+]?\d+)?"
_TIME_UNIT = r"(?:[mnuµμ]?s(?:ecs?)?|(?:milli|micro|nano)?seconds?|min(?:ute)?s?|h(?:(?:ou)?rs?)?)"
_CLOCK = r"\d+:\d\d(?::\d\d)?(?:[.,]\d+)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_SPEED_WORDS = (
    r"times?|timing|timestamp|elapsed|took|eta|duration|runtime|wall|walltime|latency|throughput|speed|speedup|"
    r"seconds|secs?|millis|ms|ns|fps|qps|rps|tps|ips|sps|wps|mfu|[gtm]flops"
)
_PROCESS_WORDS = (
    r"pid|port|rss|mem|memory|cpus?|cores|(?:num|n)?threads?|(?:num|n)?workers|n_jobs|nprocs?|processes|p50|p9[059]"
)
_RESULT_WORDS = (
    r"loss|acc(?:uracy)?|err(?:or)?|score|sum|checksum|total|result|answer|ppl|perplexity|auc|f1|precision|recall|"
    r"reward|r?mse|mae|norm|residual|energy|objective|value|count"
)

_DIGIT = re.compile(r"\d")
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]{0,999}(?:\x07|\x1b\\))")
_TQDM = re.compile(r".*(?:(?<!\d)(\d{1,3})%\|[^|]*\| *\S{1,40}|\dit) \[\d+:\d\d[^,\]]*, *[^,\]]*([^\]]*)\] *")
_BAR = re.compile(r"[━╸╺█▏▎▍▌▋▊▉░▒▓]{3}[━╸╺█▏▎▍▌▋▊▉░▒▓ ]*|\[[=#>.\- ]{5,}\]|\|[#=> ]{5,}\|")
_PROGRESS = re.compile(r"(?<![\d.])(\d{1,3}(?:\.\d+)?) ?%|(?<!\d)(\d{1,12}) ?/ ?(\d{1,12})")

_TEMPORARY_FOLDERS = sorted({"/tmp", "/var/tmp", "/dev/shm", "/var/folders", tempfile.gettempdir()})
_INCIDENTAL = "|".join(
    (
        rf"(?:{'|'.join(map(re.escape, _TEMPORARY_FOLDERS))})/[^\s'\",;)]*",
        r"(?<!\d)\d{4}[-/.]?\d\d[-/.]?\d\d[t _-]\d\d[:-]?\d\d[:-]?\d\d(?:[.,]\d+)?(?:z|[+-]\d\d:?\d\d)?",
        r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b",
    )
)
_INCIDENTAL_ONLY = re.compile(_INCIDENTAL, re.IGNORECASE)
_NOISE = re.compile(
    rf"""{_INCIDENTAL} | (?<![\w.])(?:
        [iwef]\d{{4}}\ {_CLOCK}\ +\d+                                     # glog's prefix
      | (?:(?:mon|tue|wed|thu|fri|sat|sun),?\ )?(?:{_MONTH}\ +\d\d?|\d\d?[ /]{_MONTH}[ /]\d{{4}})[ :]{_CLOCK}
      | (?:\d\d/\d\d/\d{{2,4}}\ )?{_CLOCK}(?:\ ?[ap]m\b)?
      | at\ 0x[0-9a-f]{{6,}}
      | (?:localhost|\d+(?:\.\d+){{3}}):\d+
      | (?:\d+h\ ?)?\d+m\ ?{_NUMBER}s\b
      | {_NUMBER}\ ?(?:[a-zµ]+\ ?)?(?:/|per\ ){_TIME_UNIT}\b              # 31 samples/s
      | {_NUMBER}\ ?{_TIME_UNIT}(?:/[a-z]+)?(?![\w/-]|\ ?[=:]\ ?[-\d])    # 3.2 s, 41ms/step
      | {_NUMBER}\ ?(?:[kmg]i?b|[gtm]flops?|fps|qps|rps|threads?|workers?|cores?|cpus?|process(?:es)?)\b(?!\ ?[=:])
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_LABELLED = re.compile(
    rf"""(?<![a-z])((?:{_SPEED_WORDS}|{_PROCESS_WORDS}|[a-z]+(?:/|_per_|\ per\ ){_TIME_UNIT})
        (?:[_ /](?:{_TIME_UNIT}|[kmg]i?b|taken|used|usage|spent|total|is|was|(?:per[_ ])?(?:step|epoch|it|iter|batch)))*
        (?:\ ?[(\[]\w+[)\]])?["']?(?:\ ?[:=]\ *|\ +)) {_NUMBER}(?:\ ?\(\ *{_NUMBER}\))?""",
    re.IGNORECASE | re.VERBOSE,
)
_SPEED_NAME = re.compile(
    rf"(?:^|[^a-z])(?:{_SPEED_WORDS}|pid|threads|workers|[a-z]+(?:/|_per_){_TIME_UNIT})"
    rf"(?:[_ /](?:{_TIME_UNIT}|taken|per_[a-z]+))?(?: ?[(\[]\w+[)\]])?(?:\[\])*$",
    re.IGNORECASE,
)
_NEXT_NUMBER = re.compile(r"[ :=]+-?\d")
_ENDS_IN_LABEL = re.compile(r"[^\W\d][ :=]+$")
_RESULT_NAME = re.compile(rf"(?<![a-z])(?:{_RESULT_WORDS})(?![a-z])", re.IGNORECASE)


def has_digit(text: str) -> bool:
    return bool(_DIGIT.search(text))


def without_escapes(text: str) -> str:
    return _ESCAPE.sub("", text) if "\x1b" in text else text


def without_progress(line: str) -> str:
    """What a terminal would be left showing, less its progress bar. A finished bar keeps the figures beside it."""
    line = without_escapes(line).rstrip().rpartition("\r")[2].rpartition("\b")[2]
    if ("%|" in line or "it [" in line) and (tqdm := _TQDM.match(line)):
        printed_after = line[tqdm.end() :]
        return printed_after or (tqdm[2].lstrip(", ") if tqdm[1] in ("100", None) else "")
    if not _BAR.search(line) or not (progress := _PROGRESS.search(line)):
        return line
    finished = float(progress[1]) == 100 if progress[1] else progress[2] == progress[3]
    return _BAR.sub(MASK, line) if finished else ""


def mask_log_line(line: str) -> str:
    if not has_digit(line):
        return mask_data(line) if "/" in line else line
    return _LABELLED.sub(rf"\1{MASK}", _NOISE.sub(_mask_quantity, line))


def _mask_quantity(match: re.Match[str]) -> str:
    """In "loss 0.5 tok/s 900", what looks like the loss's unit is the name of the next number."""
    line, start = match.string, match.start()
    is_a_name = " " in match[0] and match[0][-1].isalpha() and _NEXT_NUMBER.match(line, match.end())
    return match[0] if is_a_name and _ENDS_IN_LABEL.search(line[max(0, start - 4) : start]) else MASK


def mask_data(text: str) -> str:
    """For the cells of a data file, where a quantity with a unit may well be the result."""
    return _INCIDENTAL_ONLY.sub(MASK, text)


def names_speed(name: str) -> bool:
    """Whether a column or key holds a timing, a rate or a count of threads."""
    return bool(_SPEED_NAME.search(name.strip())) and not names_result(name.removeprefix("total").rpartition(".")[2])


def names_result(label: str) -> bool:
    return bool(_RESULT_NAME.search(label))
