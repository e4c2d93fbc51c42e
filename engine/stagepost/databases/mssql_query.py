"""A user's T-SQL query, in the parts that let it stand inside another SELECT."""

from dataclasses import dataclass
from typing import Self

from stagepost.core.errors import StagepostError

_NOT_IN_A_QUERY = (";", "INTO", "INSERT", "UPDATE", "DELETE")


@dataclass(frozen=True)
class Query:
    """T-SQL allows no WITH, OPTION or bare ORDER BY in a derived table."""

    ctes: str
    body: str
    option: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        words = _outermost_words(text)
        while words and words[-1][0] == ";":
            text = text[: words.pop()[1]]
        starts = [start for word, start in words if word == "SELECT"]
        first = words[0][0] if words else ""
        with_ctes = first == "WITH" and bool(starts)
        if not (with_ctes or first in ("SELECT", "(")) or any(word in _NOT_IN_A_QUERY for word, _ in words):
            raise StagepostError("`query` must be one SELECT, which may start with WITH and writes nothing.")
        start = starts[0] if with_ctes else words[0][1]
        found = {word: position for word, position in words if position >= start}
        option = found.get("OPTION", len(text))
        end = option if "TOP" in found or "OFFSET" in found else found.get("ORDER BY", option)
        return cls(text[words[0][1] : start], text[start:end], text[option:])

    def around(self, columns: str, condition: str) -> str:
        return f"{self.ctes}SELECT {columns} FROM (\n{self.body}\n) AS source_query WHERE {condition}\n{self.option}"


def _outermost_words(text: str) -> list[tuple[str, int]]:
    """The words and signs outside parentheses, quotes and comments, each with its position."""
    from sqlglot import tokenize
    from sqlglot.errors import TokenError

    try:
        tokens = tokenize(text, read="tsql")
    except TokenError as error:
        raise StagepostError("`query` has a quote or a comment that is not closed.") from error
    words: list[tuple[str, int]] = []
    depth = 0
    for token in tokens:
        word = " ".join(text[token.start : token.end + 1].upper().split())
        if depth == 0 and (words or word != ";"):
            words.append((word, token.start))
        depth += (word == "(") - (word == ")")
        if depth < 0:
            break
    if depth:
        raise StagepostError("`query` has a parenthesis without its partner.")
    return words
