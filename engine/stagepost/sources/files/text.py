"""A text file as blocks of whole lines in UTF-8."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain

from stagepost.core.errors import StagepostError
from stagepost.sources.files.base import MAX_ROW_BYTES, File

FIRST_BLOCK_BYTES = 256 << 10
# One 8-bit encoding only: a few accents are too little to tell one from another, and a wrong guess reads cleanly.
_DETECTED = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_BEYOND_ASCII = re.compile(rb"[\x80-\xff]")
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{4}|[\xc2\xc3][\x80-\xbf]")


class Text:
    def __init__(self, file: File, encoding: str | None) -> None:
        self.file = file
        self.encoding = encoding
        self.notes: list[str] = []

    def blocks(self, size: int) -> Iterator[bytes]:
        """Each block ends with a line end. The first is small, so that a look at the header is quick."""
        rest = b""
        for data in self.decoded(size):
            end = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
            if len(rest) + (_first_line_end(data) if end else len(data)) > MAX_ROW_BYTES:
                raise StagepostError(f"{self.file.label} has a line of over {MAX_ROW_BYTES >> 20} MB, the limit.")
            if end:
                yield b"".join((rest, memoryview(data)[:end]))
            rest = data[end:] if end else rest + data
        if rest := rest.removesuffix(b"\x1a"):
            yield rest + b"\n"

    def decoded(self, size: int) -> Iterator[bytes]:
        decoder = codecs.getincrementaldecoder(self.encoding)() if self.encoding else None
        with self.file.open() as stream:
            chunks = chain([stream.read(FIRST_BLOCK_BYTES)], iter(lambda: stream.read(size), b""), [b""])
            for number, data in enumerate(chunks):
                if decoder is None and data.isascii() and (number or b"\0" not in data[:4]):
                    yield data
                    continue
                decoder = decoder or codecs.getincrementaldecoder(self._detect(data, number))()
                try:
                    text = decoder.decode(data, final=not data)
                except UnicodeError as error:
                    raise self._unreadable(error) from None
                yield (text if number else text.removeprefix("\ufeff")).encode("utf-8")

    def _detect(self, data: bytes, number: int) -> str:
        import chardet

        first = _BEYOND_ASCII.search(data)
        start = max(first.start() - 1000, 0) if first and (number or b"\0" not in data[:4]) else 0
        sample = data[start : start + FIRST_BLOCK_BYTES // 4]
        encoding = chardet.detect(sample, include_encodings=_DETECTED)["encoding"]
        western = encoding is not None and codecs.lookup(encoding).name == "cp1252"
        if encoding is None or (western and _NOT_WESTERN.search(sample)):
            raise StagepostError(
                f"{self.file.label} is not plain UTF-8, UTF-16 or Windows-1252 text. "
                "Save it as UTF-8, or set `encoding`, as in cp1251 or shift_jis."
            )
        if western and (word := re.search(rb"\w{0,20}[\x80-\xff][\w\x80-\xff]{0,20}", sample)):
            shown = word[0].decode(encoding, "replace")
            self.notes = [f"{self.file.label} was read as Windows-1252. If '{shown}' looks wrong, set `encoding`."]
        return encoding

    def _unreadable(self, error: UnicodeError) -> StagepostError:
        where = ""
        if isinstance(error, UnicodeDecodeError):
            before = error.object[max(error.start - 40, 0) : error.start].decode(error.encoding, "ignore")
            where = f" as {error.encoding}, after {before!r}"
        return StagepostError(f"{self.file.label} can't be read{where}. Save it as UTF-8, or set `encoding`.")


def _first_line_end(data: bytes) -> int:
    return min(at for at in (data.find(b"\n"), data.find(b"\r", 0, 1 << 16), len(data)) if at >= 0)
