"""Parquet files and Arrow tables, as Hugging Face publishes data sets."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from wick._data.examples import SPLITS, Examples, Foreign, choose_splits

LABEL_COLUMNS = ("label", "labels", "fine_label", "class", "category", "target")


def files_in(path: Path) -> list[Path]:
    """None for a folder that has a Parquet file, but mostly something else."""
    if not path.is_dir():
        return [path] if path.suffix.lower() == ".parquet" and path.is_file() else []
    if not any(any(path.glob("*/" * depth + "*.parquet")) for depth in range(3)):
        return []
    visible = (f for f in path.rglob("*") if "/." not in f"/{f.relative_to(path)}" and f.is_file())
    sizes = {file: file.stat().st_size for file in visible if file.suffix not in (".md", ".json")}
    files = sorted(file for file in sizes if file.suffix == ".parquet")
    return files if 2 * sum(sizes[file] for file in files) > sum(sizes.values()) else []


def read(files: list[Path], source: Path) -> dict[str, Examples]:
    import pyarrow
    import pyarrow.parquet

    by_split: dict[str, list[Path]] = {}
    for file in files:
        by_split.setdefault(_split_of(file), []).append(file)
    for same in by_split.values():
        if len(folders := sorted({str(file.parent) for file in same})) > 1:
            raise ValueError(f"{source} holds several data sets. Give one of {', '.join(folders)}")
    if "" in by_split and len(by_split) > 1:
        raise ValueError(f"{by_split[''][0]} is named for no split, though others beside it are")
    try:
        tables = {
            split: pyarrow.concat_tables(pyarrow.parquet.ParquetFile(file).read() for file in same)
            for split, same in by_split.items()
        }
        folder = source if source.is_dir() else source.parent
        return {split: examples_in(t, folder) for split, t in choose_splits(tables).items()}
    except (pyarrow.ArrowException, ValueError) as error:
        raise ValueError(f"cannot read {source}: {error}") from error


def _split_of(file: Path) -> str:
    """As in train-00000-of-00002.parquet, or train/0000.parquet."""
    words = [*re.split("[^a-z]+", file.stem.lower()), file.parent.name.lower()]
    return next((word for word in words if word in SPLITS), "")


def examples_in(table: Foreign, folder: Path, features: dict[str, Any] | None = None) -> Examples:
    """Pictures may be named by paths from `folder`."""
    columns = table.column_names
    if table.num_rows == 0:
        raise ValueError("a split has no rows")
    if features is None:
        described = json.loads((table.schema.metadata or {}).get(b"huggingface", "{}"))
        features = described.get("info", {}).get("features", {})
    pictures = [each.name for each in table.schema if "binary" in str(each.type)]
    if not pictures and "text" in columns:
        return Examples([(text or "").encode() for text in table["text"].to_pylist()])
    classes = {name: each["names"] for name, each in features.items() if "names" in each}
    labels = [name for name in LABEL_COLUMNS if name in columns][:1] or list(classes)
    if len(pictures) != 1 or len(labels) != 1:
        raise ValueError(
            f"it has the columns {columns}. wick needs one of pictures and one called label, "
            "or else one called text"
        )
    inputs = list(_pictures(table[pictures[0]].to_pylist(), folder))
    numbers = [
        int(label) if isinstance(label, float) and label.is_integer() else label
        for label in table[labels[0]].to_pylist()
    ]
    return Examples(inputs, numbers, classes.get(labels[0]))


def _pictures(cells: list[Any], folder: Path) -> Iterator[bytes]:
    for row, cell in enumerate(cells):
        if isinstance(cell, dict):
            path = cell.get("path")
            cell = cell.get("bytes") or (path and (folder / path).read_bytes())
        if not isinstance(cell, bytes):
            raise ValueError(f"row {row} has no picture")
        yield cell
