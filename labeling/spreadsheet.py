"""The answers as a CSV file, and the corrections in one that has been edited."""

import csv
import dataclasses
import io
import json
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any, get_args

from labeling.merging import Merged, first_id
from labeling.store import records
from labeling.store.ledger import Ledger
from rayward_core.errors import BadInputError
from rayward_core.preferences import Choice, Label, new_id

HEADER = "label_id,pair_id,choice,labeller,scripted,swapped,seconds,time,selector,step\r\n"
MOST_BYTES = 256 << 20
MOST_TITLE_LINES = 20
DELIMITERS = ",;\t|"
CHOICES: dict[str, Choice] = {choice: choice for choice in get_args(Choice)} | {"can't tell": "skip"}
EDITED = "csv-"
"""The id of a correction from a spreadsheet starts with this."""


def write_csv(ledger: Ledger, file: IO[bytes]) -> None:
    # The byte order mark is what makes Excel read UTF-8.
    text = io.TextIOWrapper(file, encoding="utf-8-sig", newline="")
    text.write(HEADER)
    rows = csv.writer(text)
    for label in ledger.labels.values():
        pair, when = ledger.pairs[label.pair_id], datetime.fromtimestamp(label.time, UTC).isoformat(timespec="seconds")
        answer = [label.id, pair.id, label.choice, label.labeller, label.scripted, label.swapped, label.seconds, when]
        rows.writerow(map(_inert, [*answer, pair.selector, pair.step]))
    text.detach()


def _inert(cell: Any) -> Any:
    """Keeps a spreadsheet from running text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def correct(ledger: Ledger, path: Path) -> Merged:
    """Stores all or nothing. A row that was left as exported doesn't undo what was changed on the page since."""
    ever = {change.id: change for change in ledger.changes if isinstance(change, Label)}
    standing = {first_id(label): label for label in ledger.labels.values()}
    chosen: dict[str, Choice] = {}
    entries, withdrawn = [], 0
    for line, label_id, text in _rows(path):
        exported, choice = ever.get(label_id), CHOICES.get(text.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))
        if not (exported or choice):
            # This is a blank row, a total or a note.
            continue
        if not exported:
            raise BadInputError(f"{path}, line {line}: this run has no label {label_id[:64]!r}; a CSV can't add one")
        if not choice:
            raise BadInputError(f"{path}, line {line}: the choice {text[:40]!r} should be first, second, tie or skip")
        if (key := first_id(exported)) in chosen:
            if chosen[key] != choice:
                raise BadInputError(f"{path}, line {line}: an earlier row has another choice for the label {label_id}")
            continue
        chosen[key], now = choice, standing.get(key)
        if not now:
            withdrawn += 1
        elif choice != now.choice and (choice != exported.choice or now.id.startswith(EDITED)):
            label = dataclasses.replace(now, choice=choice, id=EDITED + new_id(), time=time.time(), corrects=key)
            entries += [records.withdrawal(now.id), records.entry(label.id, label)]
    if not chosen:
        raise BadInputError(f"{path} has no row about a label of this run")
    ledger.append(entries)
    return Merged(0, len(entries) // 2, withdrawn)


def _rows(path: Path) -> Iterator[tuple[int, str, str]]:
    """Yields each row's line, label_id and choice. Only these are read, and they are ASCII in any code page."""
    if path.stat().st_size > MOST_BYTES:
        raise BadInputError(f"{path} is larger than the {MOST_BYTES >> 20} MB that a CSV of answers may be")
    content = path.read_bytes()
    text = content.decode(json.detect_encoding(content), errors="replace")
    for delimiter in DELIMITERS:
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        try:
            if columns := _columns(rows):
                for row in rows:
                    label_id, choice = (row[column].strip() if column < len(row) else "" for column in columns)
                    yield rows.line_num, label_id.removeprefix("'"), choice
                return
        except csv.Error as error:
            raise BadInputError(f"{path}, line {rows.line_num}: {error}") from None
    raise BadInputError(f"{path} is no export, and no CSV with the columns label_id and choice")


def _columns(rows: Iterator[list[str]]) -> tuple[int, int] | None:
    for _, row in zip(range(MOST_TITLE_LINES), rows, strict=False):
        names = ["_".join(cell.lower().split()) for cell in row]
        if "label_id" in names and "choice" in names:
            if names.count("choice") > 1:
                raise BadInputError("two columns are called choice; rename the one that shouldn't count")
            return names.index("label_id"), names.index("choice")
    return None
