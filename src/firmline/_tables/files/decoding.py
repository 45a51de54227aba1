"""From a file's bytes to its text."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from charset_normalizer import from_bytes

from firmline._base.errors import InputError
from firmline._base.wording import quoted

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CODE_PAGES = ["cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"]
_CODE_PAGES += ["cp874", "cp932", "gbk", "cp949", "cp950"]
# Western text has an accent here and there. Other scripts have runs of such bytes.
_RUN_OF_HIGH_BYTES = re.compile(rb"[\x80-\xff]{3}")
# Letters in Central European text, but symbols or nothing inside a Western word.
_CENTRAL_EUROPEAN = re.compile(rb"[a-z][\xb3\xb9\xbf\x9f\x9d\xbe][a-z]|[\xa3\x8f\x8d][a-z]{2}")


def decode(data: bytes, encoding: str | None) -> tuple[str, str]:
    """The text, and the encoding that was used."""
    chosen = encoding or _guess(data)
    return "".join(decode_blocks([data], chosen)), chosen


def decode_blocks(blocks: Iterable[bytes], encoding: str) -> Iterator[str]:
    try:
        "".encode(encoding)  # Refuses the codecs that are not for text.
        decoder = codecs.getincrementaldecoder(encoding)()
    except LookupError:
        raise InputError(f"There is no encoding called {quoted(encoding)}.") from None
    line = 1
    for number, block in enumerate(chain(blocks, [b""])):
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeError as error:
            line += block[: getattr(error, "start", 0)].count(b"\n")
            raise InputError(
                f"Line {line} is not valid {encoding} text. "
                "Name the right encoding with --encoding."
            ) from None
        line += text.count("\n")
        text = (text if number else text.removeprefix("\ufeff")).rstrip("\x1a\x00")
        if text.count("\x00") > max(1, len(text) // 1000):
            raise InputError(
                "This is not a table: it holds binary data. firmline reads CSV, TSV, Excel, "
                "Parquet, ARFF and LIBSVM files."
            )
        if text:
            yield text.replace("\x00", "")


def encoding_notes(encoding: str, given: str | None) -> list[str]:
    if given is not None or encoding.startswith("utf"):
        return []
    return [
        f"The file is not UTF-8, and was read as {encoding}. If letters look wrong, name its "
        "encoding with --encoding."
    ]


def guess_encoding(blocks: Iterable[bytes]) -> str:
    """From the first block that is not plain UTF-8. Each must end with a whole line."""
    return next((guess for guess in map(_guess, blocks) if guess != "utf-8"), "utf-8")


def _guess(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    head = data[:4096]
    for zeros, encoding in ((head[1::2], "utf-16-le"), (head[::2], "utf-16-be")):
        if zeros.count(0) > max(len(zeros) / 4, 0.9 * head.count(0)):
            return encoding
    if _decodes(data, "utf-8"):
        return "utf-8"
    lines = re.findall(rb"(?m)^[^\n\x80-\xff]*[\x80-\xff].*$", data[: 2**22])
    sample = b"\n".join(lines[:500])
    if len(_RUN_OF_HIGH_BYTES.findall(sample)) > len(lines[:500]) / 4:
        best = from_bytes(sample, cp_isolation=_CODE_PAGES).best()
        if best is not None and _decodes(data, best.encoding):
            return best.encoding
    if _CENTRAL_EUROPEAN.search(sample) and _decodes(data, "cp1250"):
        return "cp1250"
    return "cp1252" if _decodes(data, "cp1252") else "latin-1"


def _decodes(data: bytes, encoding: str) -> bool:
    try:
        data.decode(encoding)
    except UnicodeError:
        return False
    return True
