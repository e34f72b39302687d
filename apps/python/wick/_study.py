"""What a study has found."""

import csv
import html
from pathlib import Path
from typing import Any

# These hold text, even where it looks like a number.
NAMES = ("activation", "baseline", "data", "folder", "formula", "model")


class Study:
    """The tables and the report in a study's folder. A notebook shows the report."""

    def __init__(self, folder: str | Path | None, summary: str = "") -> None:
        self.folder = None if folder is None else Path(folder).absolute()
        self.summary = summary
        self.results = self._rows("results.csv")
        self.comparisons = self._rows("comparisons.csv")

    def __repr__(self) -> str:
        return self.summary or f"Study({str(self.folder)!r})"

    def _repr_html_(self) -> str | None:
        if self.folder is None or not (self.folder / "report.html").exists():
            return None
        # A frame keeps the report's style out of the notebook.
        page = html.escape((self.folder / "report.html").read_text(encoding="utf-8"))
        style = "width: 100%; height: 40em; border: 0; background: white"
        return f'<iframe title="Report" style="{style}" srcdoc="{page}"></iframe>'

    def _rows(self, name: str) -> list[dict[str, Any]]:
        if self.folder is None or not (self.folder / name).exists():
            return []
        with (self.folder / name).open(encoding="utf-8", newline="") as file:
            return [{key: _value(key, row[key]) for key in row} for row in csv.DictReader(file)]


def _value(column: str, text: str) -> float | str:
    for kind in () if column in NAMES else (int, float):
        try:
            return kind(text or "nan")
        except ValueError:
            continue
    # The program guards a spreadsheet from text that it would run.
    return text[1:] if text.startswith(("'=", "'+", "'-", "'@")) else text
