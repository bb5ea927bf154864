"""Explains the few words of the trade that a report cannot do without."""

import re

_MEANINGS = {
    r"\bregions?\b": "A region is a piece of a library's code that several threads run together, such as one loop.",
    r"\bteams?\b": "A team is the threads that share one piece of work.",
    r"\bspin(?:s|ning)?\b": "To spin is to wait by keeping a CPU busy, with no work done.",
}


class Glossary:
    """Explains each word once."""

    def __init__(self) -> None:
        self._unexplained = dict(_MEANINGS)

    def explain(self, *texts: str) -> str:
        """The meanings of the words that these texts are the first to use."""
        used = [word for word in self._unexplained if any(re.search(word, text, re.IGNORECASE) for text in texts)]
        return " ".join(self._unexplained.pop(word) for word in used)
