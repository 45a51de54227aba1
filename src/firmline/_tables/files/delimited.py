"""Read CSV and its relatives, working out the separator and the quoting."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from firmline._base.errors import InputError
from firmline._tables.columns.text import name_key
from firmline._tables.files.grid import Record, table_from_records, tables_from_records
from firmline._tables.files.table import Hints, Table

# In order of preference. A file that splits evenly on both ; and , has decimal commas.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_SAMPLE_RECORDS = 300
_SAMPLE_CHARACTERS = 2**22


@dataclass(frozen=True)
class _Dialect:
    separator: str
    quote: str | None = '"'
    escape: str | None = None
    # Whether a run of spaces is one separator, as in aligned columns.
    aligned: bool = True
    # Whether any closing quotation mark may have spaces after it.
    padded: bool = False

    def records(self, text: str, rest: Iterable[str] = ()) -> Iterator[Record]:
        """`rest` holds any further blocks of the text."""
        lines = _lines(chain([text], rest))
        is_spaced = self.separator == " "
        if is_spaced and self.aligned:
            lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
        elif self.quote and not is_spaced:
            # Strict parsing would refuse the space in `"a" , "b"`.
            following = re.escape(self.separator) + ("" if self.padded else " ")
            padding = re.compile(f"{self.quote} +(?={following}|[\r\n]|$)")
            if padding.search(text, 0, _SAMPLE_CHARACTERS):
                lines = (padding.sub(self.quote, line) for line in lines)
        reader = csv.reader(
            lines,
            delimiter=self.separator,
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar=self.escape,
            skipinitialspace=self.aligned,
            strict=True,
        )
        line = 1
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error:
            raise _QuotingError(
                f"Line {line} has a quotation mark that is not closed where its cell ends. "
                "Close it, or write a quotation mark inside a cell as two."
            ) from None


class _QuotingError(InputError):
    pass


def _lines(blocks: Iterable[str]) -> Iterator[str]:
    last = ""  # A block may end inside a line, or between a carriage return and its line feed.
    for block in blocks:
        lines = io.StringIO(last + block, newline="")
        last = lines.readline()
        for line in lines:
            yield last
            last = line
    if last:
        yield last


def _sniff(text: str, hints: Hints, encoding: str) -> tuple[str, list[_Dialect], str]:
    """The text to parse, its dialects from the likeliest down, and a description."""
    csv.field_size_limit(max(csv.field_size_limit(), 2**27))
    separator = hints.separator
    # Excel's own way to name the separator. The line stays, blank, to keep the line numbers.
    if declared := re.match(r'"?sep=(.)"?(?=[\r\n])', text):
        separator, text = separator or declared[1], text[declared.end() :]
    sample = text[:_SAMPLE_CHARACTERS]
    separator = separator or _guess_separator(sample, hints)
    description = f"{encoding} text separated by {_SEPARATORS.get(separator, repr(separator))}"

    dialects = _dialects(separator, sample)
    dialects.sort(key=lambda dialect: _merit(dialect, sample), reverse=True)
    return text, dialects, description


def delimited_batches(
    blocks: Iterator[str], hints: Hints, encoding: str, most_cells: int
) -> Iterator[Table]:
    """The first block of text settles the dialect."""
    text, dialects, description = _sniff(next(blocks), hints, encoding)
    return tables_from_records(dialects[0].records(text, blocks), hints, description, most_cells)


def read_delimited(text: str, hints: Hints, encoding: str) -> Table:
    text, dialects, description = _sniff(text, hints, encoding)
    try:
        return table_from_records(dialects[0].records(text), hints, description)
    except _QuotingError as error:
        # Another dialect must fit every line, or it would only hide the fault.
        for dialect in dialects[1:]:
            if _splits_evenly(dialect, text):
                return table_from_records(dialect.records(text), hints, description)
        raise error from None


def _dialects(separator: str, sample: str) -> list[_Dialect]:
    usual, literal = _Dialect(separator), _Dialect(separator, None)
    dialects = [usual]
    edge = f"(?:^|{re.escape(separator)}) *"
    if len(re.findall(f"(?m){edge}'[^'\n]*' *(?={re.escape(separator)}|\r?$)", sample)) > max(
        sample.count('"'), 1
    ):
        dialects.insert(0, _Dialect(separator, "'"))
    if separator == " ":
        dialects.append(_Dialect(separator, aligned=False))
    elif re.search(f'" +{re.escape(separator)}', sample):
        dialects.append(_Dialect(separator, padded=True))
    if "\\" in sample:
        dialects.append(_Dialect(separator, escape="\\"))
    return [*dialects, literal]


def _merit(dialect: _Dialect, sample: str) -> tuple[float, int]:
    evenness, _, n_records = _evenness(dialect, sample)
    if dialect.quote:
        return evenness, n_records * (dialect.separator == "\t")
    # Tab-separated files often hold quotation marks as plain text, and two can swallow the
    # lines between them. Elsewhere, ignoring the marks must explain every line.
    if dialect.separator == "\t":
        return evenness, n_records
    return (evenness if evenness == 1 else -1), 0


def _guess_separator(sample: str, hints: Hints) -> str:
    first_line = re.split("[\r\n]", sample.lstrip(), maxsplit=1)[0]
    if len(hints.names) == 1 and name_key(first_line.strip('"')) == name_key(hints.names[0]):
        return "\t"  # A single column, whose cells may hold commas.
    scores = {}
    for separator in _SEPARATORS:
        if separator in sample:
            share, width, _ = max(_evenness(d, sample) for d in _dialects(separator, sample))
            # Spaces are in most text, so they must be the only explanation.
            handicap = 0.5 if separator == " " else 1
            scores[separator] = share * handicap if width > 1 else 0
    best = max(scores, key=scores.__getitem__, default=",")
    return best if scores.get(best) else ","


def _evenness(dialect: _Dialect, sample: str) -> tuple[float, int, int]:
    """The share of records with the commonest number of cells, that number, and the records."""
    widths: Counter[int] = Counter()
    try:
        for _, cells in islice(dialect.records(sample), _SAMPLE_RECORDS):
            if cells:
                widths[len(cells)] += 1
    except _QuotingError:
        if len(sample) < _SAMPLE_CHARACTERS:  # Otherwise the cut may be to blame.
            return 0, 0, 0
    split = [(times, width) for width, times in widths.items() if width > 1]
    times, width = max(split, default=(widths[1], 1))
    return times / max(widths.total(), 1), width, widths.total()


def _splits_evenly(dialect: _Dialect, text: str) -> bool:
    try:
        return len({len(cells) for _, cells in dialect.records(text) if cells}) == 1
    except _QuotingError:
        return False
