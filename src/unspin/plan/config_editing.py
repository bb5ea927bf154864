"""Puts tuned settings into a config, and keeps all that its owner wrote there.

A line that `tune` writes ends in a comment that repeats its value. While the two agree, a later search may replace or
drop the line. Every other line is the user's.
"""

import contextlib
import os
import re
import stat
import tomllib
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable, Item

from unspin.errors import UnspinError
from unspin.plan.config import KEEP, Config
from unspin.plan.config_format import parse_config, parse_project, table_path
from unspin.plan.config_reading import nearest_trusted, read_text, shown_path
from unspin.plan.config_search import FILE_NAME, is_project_file
from unspin.plan.config_trust import distrust, distrust_of_contents
from unspin.system.writing import check_writable, save_file
from unspin.words import printable

# A table's name, which is empty at the top, and a key in it.
_Place = tuple[str, str]
_TUNED_FOR = "tuned_for"
_THREADS = ("", "threads")
_IDENTITY = ((_TUNED_FOR, "command"), (_TUNED_FOR, "threads"))
_HEADING = "# Read by `unspin run`. Variables that you set yourself win over these.\n"
_TABLE_COMMENTS = {
    "params": "# A note only: give these to your program yourself.\n",
    _TUNED_FOR: "# On another budget none of these settings is applied. Delete this table to apply them anywhere.\n",
}
_MARK = "# tune chose"
# tomlkit's time grows with the square of a table's keys, and it is slow on each character.
MAX_EDITED_KEYS = 256
MAX_EDITED_CHARACTERS = 128 << 10
_ABSENT: dict[str, Any] = {}


def write_config(config: Config, path: str | os.PathLike[str] = FILE_NAME) -> None:
    """Keeps what the user wrote in the file, and refuses settings that could not be read back."""
    ConfigFile(path).save(config)


class ConfigFile:
    """Opening one changes nothing, and fails if it could not be saved."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = self.source = os.fspath(path)  # the source is where its present settings are
        self._is_project = is_project_file(self.path)
        self._is_found = self._is_project or os.path.basename(self.path) == FILE_NAME
        if self._is_found and (reason := distrust_of_contents(self.path)):
            raise UnspinError(f"{self.path} is ignored, so nothing is saved in it: {reason}")
        check_writable(self.path)
        self._ignored: list[str] = []
        text = read_text(self.path, self._is_found) if os.path.isfile(self.path) else self._hidden_text()
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._text = text.replace("\r\n", "\n").rstrip("\n") + "\n"
        self._before = _flattened(self._parse(self._text))
        if len(self._before) > MAX_EDITED_KEYS or len(self._text) > MAX_EDITED_CHARACTERS:
            raise UnspinError(
                f"cannot edit {self.source}, so it stays as it is: "
                f"it has more than {MAX_EDITED_KEYS} keys or {MAX_EDITED_CHARACTERS >> 10} KiB"
            )
        self._document = _editable(self._text, self.source)
        self._top = table_path(self._document.unwrap(), self._is_project)
        self._written = [place for place in self._before if place[1] in self._table(place[0])]

    @property
    def users_settings(self) -> list[_Place]:
        return [place for place in self._written if place[0] != _TUNED_FOR and not self._is_tuned(place)]

    def is_outdated_by(self, config: Config) -> bool:
        """Whether it holds nothing but an earlier search's result, for the same command or for another budget."""
        then, now = self._before, _flattened(config)
        same_command, same_budget = (then.get(place) == now.get(place) for place in _IDENTITY)
        return not self.users_settings and (same_command or not same_budget)

    def save(self, config: Config) -> list[str]:
        """Returns what the user should know of it."""
        wanted, own = _flattened(config), self.users_settings
        # A search always settles the count, even where it settles on the default.
        replaced = [place for place in own if place in wanted or place == _THREADS]
        replaced = [place for place in replaced if str(wanted.get(place)) != str(self._before[place])]
        kept = [place for place in own if place not in replaced]
        earlier = "".join(f"# Before tuning: {self._line(place)}\n" for place in replaced)
        headings = "".join(map(self._missing_heading, dict.fromkeys(table for table, _ in wanted)))
        self._document = _editable(self._text + headings, self.source)
        try:
            for table, key in self._written:
                if (table, key) not in (*wanted, *kept) and (config.tuned_for or table != _TUNED_FOR):
                    del self._table(table)[key]
            for place in wanted:
                if place not in kept:
                    self._put(place, wanted[place])
        except (TOMLKitError, ValueError) as error:
            raise UnspinError(f"cannot edit {self.path}, so it stays as it is: {error}") from None
        text = _with_comments_in_place(self._document.as_string(), self._text) + (earlier and f"\n{earlier}")
        self._parse(text)
        notes = self._write(text)
        if self.source != self.path:
            notes.append(f"it hides {self.source} in this folder, so your settings there were copied into it")
        if replaced:
            notes.append(f"the best settings replace your {_names(replaced)}; a comment at the end keeps what you had")
        if untried := [place for place in kept if place not in wanted and place[0] != "params"]:
            notes.append(
                f"warning: kept your {_names(untried)}, which the best settings were measured without; "
                "`unspin compare` measures the file as it is now"
            )
        return notes

    def _write(self, text: str) -> list[str]:
        is_new = not os.path.exists(self.path)
        save_file(self.path, text.replace("\n", self._newline).encode())
        if is_new and self._is_found and distrust_of_contents(self.path):  # by the umask, or a shared folder's group
            with contextlib.suppress(OSError):
                os.chmod(self.path, stat.S_IMODE(os.stat(self.path).st_mode) & ~(stat.S_IWGRP | stat.S_IWOTH))
        if self._is_found and (reason := distrust(self.path)):
            self._ignored.append(f"{self.path} will be ignored: {reason}")
        return [f"wrote {self.path}", *(f"warning: {each}" for each in self._ignored)]

    def _hidden_text(self) -> str:
        """A new unspin.toml starts from the config that it would hide."""
        folder, name = os.path.split(self.path)
        hidden = nearest_trusted(folder or ".", self._ignored.append) if name == FILE_NAME else None
        if hidden is None:
            return "" if self._is_project else _HEADING
        text, source = read_text(hidden, is_found=True), shown_path(hidden)
        if is_project_file(hidden):
            if parse_project(text, source) is None:
                return _HEADING
            text = _HEADING + tomlkit.dumps(tomllib.loads(text)["tool"]["unspin"])
        self.source = source
        return text

    def _parse(self, text: str) -> Config:
        return (parse_project if self._is_project else parse_config)(text, self.source) or Config()

    def _tables(self, name: str) -> list[Any]:
        """From the document down to this table."""
        tables: list[Any] = [self._document]
        for part in filter(None, (*self._top, name)):
            tables.append(tables[-1].get(part, _ABSENT))
        return tables

    def _missing_heading(self, name: str) -> str:
        """As text, since tomlkit puts a new table amid the dotted keys of its parent."""
        tables = self._tables(name)
        if tables[-1] is not _ABSENT or _is_inline(tables):
            return ""
        return f"\n[{'.'.join(filter(None, (*self._top, name)))}]\n{_TABLE_COMMENTS.get(name, '')}"

    def _table(self, name: str) -> Any:
        return self._tables(name)[-1]

    def _item(self, place: _Place) -> Item:
        """With its comment, which tomlkit does not give for true and false."""
        item: Item = tomlkit.item(self._table(place[0])[place[1]])
        return item

    def _is_tuned(self, place: _Place) -> bool:
        return self._item(place).trivia.comment.rstrip() == _mark(self._before[place])

    def _line(self, place: _Place) -> str:
        item = self._item(place)
        return printable(f"{'.'.join(filter(None, place))} = {item.as_string()}  {item.trivia.comment}".rstrip())

    def _put(self, place: _Place, value: str | int) -> None:
        name, key = place
        while (tables := self._tables(name))[-1] is _ABSENT:
            depth = [table is _ABSENT for table in tables].index(True) - 1
            tables[depth][(*self._top, name)[depth]] = tomlkit.inline_table()
        item: Item = _string(value) if isinstance(value, str) else tomlkit.item(value)
        is_switch = isinstance(tables[-1].get(key), bool)  # whose comment can only stay where it is
        if name != _TUNED_FOR and not _is_inline(tables) and not is_switch:
            item.comment(_mark(value)).trivia.comment_ws = "  "
        tables[-1][key] = item


def _editable(text: str, source: str) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(text)
    except (TOMLKitError, RecursionError) as error:
        raise UnspinError(f"cannot edit {source}, so it stays as it is: {error}") from None


def _string(value: str) -> Item:
    """tomlkit escapes only ASCII's controls, and a terminal that shows the file obeys others too."""
    written = tomlkit.item(value.encode(errors="replace").decode()).as_string()
    return tomlkit.value("".join(char if char.isprintable() else f"\\U{ord(char):08X}" for char in written))


def _with_comments_in_place(text: str, original: str) -> str:
    """tomlkit adds keys at the very end of a table, which parts the next table from the comment above it."""

    def moved(match: re.Match[str]) -> str:
        comment, added, heading = match.groups()
        return added + comment + heading if comment + heading in original else match[0]

    return re.sub(rf"(?m)^(\n?(?:#.*\n){{1,99}}+)((?:.* {_MARK}.*\n)++)\n*+(\[.*)", moved, text)


def _flattened(config: Config) -> dict[_Place, str | int]:
    threads = KEEP if config.keep_threads else config.threads
    folding = None if config.folding else False
    tables: dict[str, Any] = {
        "": {"threads": threads, "runtime": config.runtime, "placement": config.placement, "folding": folding},
        "env": config.env,
        "params": config.params,
        _TUNED_FOR: config.tuned_for._asdict() if config.tuned_for else {},
    }
    return {(name, key): value for name, table in tables.items() for key, value in table.items() if value is not None}


def _is_inline(tables: list[Any]) -> bool:
    """Then it can hold no comment."""
    return any(isinstance(table, InlineTable) for table in tables)


def _mark(value: str | int) -> str:
    return f"{_MARK} {printable(value)}".rstrip()


def _names(places: list[_Place]) -> str:
    return ", ".join(key for _, key in places)
