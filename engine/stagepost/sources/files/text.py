"""A text file as blocks of whole lines in UTF-8."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain

from stagepost.core.errors import StagepostError
from stagepost.sources.files.base import MAX_ROW_BYTES, File

FIRST_BLOCK_BYTES = 256 << 10
_WORD = re.compile(rb"\w{0,20}[\x80-\xff][\w\x80-\xff]{0,20}")
_UTF8_ACCENT = re.compile(rb"[\xc2\xc3][\x80-\xbf]")
_LONG_ASCII = re.compile(rb"([\x01-\x7f]{20})[\x01-\x7f]*([\x01-\x7f]{20})")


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
                decoder = decoder or codecs.getincrementaldecoder(self._detect(data))()
                try:
                    text = decoder.decode(data, final=not data)
                except UnicodeError as error:
                    raise self._unreadable(error) from None
                yield (text if number else text.removeprefix("\ufeff")).encode("utf-8")

    def _detect(self, data: bytes) -> str:
        """Short texts in other 8-bit encodings are too easily taken for one another, so those have to be named."""
        import chardet

        # Ids and dates say nothing of the encoding, and would drown the few words that do.
        start = max(len(data) - len(data.lstrip(bytes(range(1, 128)))) - 100, 0)
        sample = _LONG_ASCII.sub(rb"\1\2", data[start : start + FIRST_BLOCK_BYTES])
        found = chardet.detect(sample, encoding_era=chardet.EncodingEra.MODERN_WEB)["encoding"]
        if found is None:
            raise StagepostError(f"{self.file.label} does not look like text. Save it as UTF-8, or set `encoding`.")
        if (best := codecs.lookup(found).name).startswith("utf"):
            return best
        if _UTF8_ACCENT.search(sample):  # chardet takes UTF-8 with one stray byte for an 8-bit encoding.
            raise StagepostError(f"{self.file.label} is only partly UTF-8. Save it as UTF-8, or set `encoding`.")
        if sample.decode(best, "replace") != sample.decode("cp1252", "replace"):
            readings = ([word.decode(name, "replace") for name in (best, "cp1252")] for word in _WORD.findall(sample))
            one, other = next((pair for pair in readings if pair[0] != pair[1]), ("its text", "other text"))
            raise StagepostError(
                f"{self.file.label} is not UTF-8, and can be read in more than one way. Save it as UTF-8, or set "
                f"`encoding`: `encoding: {best}` gives {one!r}, and `encoding: cp1252` gives {other!r}."
            )
        if word := _WORD.search(sample):
            shown = word[0].decode("cp1252", "replace")
            self.notes = [f"{self.file.label} was read as Windows-1252. If '{shown}' looks wrong, set `encoding`."]
        return "cp1252"

    def _unreadable(self, error: UnicodeError) -> StagepostError:
        where = ""
        if isinstance(error, UnicodeDecodeError):
            before = error.object[max(error.start - 40, 0) : error.start].decode(error.encoding, "ignore")
            where = f" as {error.encoding}, after {before!r}"
        return StagepostError(f"{self.file.label} can't be read{where}. Save it as UTF-8, or set `encoding`.")


def _first_line_end(data: bytes) -> int:
    return min(at for at in (data.find(b"\n"), data.find(b"\r", 0, 1 << 16), len(data)) if at >= 0)
