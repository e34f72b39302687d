"""Data as Python has it, written out in a form that the program reads."""

import collections
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wick import _cache
from wick._data import parquet
from wick._data.examples import Examples, choose_splits, write_examples


def from_path(source: str) -> str:
    """Anything but Parquet is the program's own."""
    files = parquet.files_in(Path(source)) if source else []
    if not files:
        return source

    def write(folder: Path) -> None:
        write_examples(parquet.read(files, Path(source)), folder)

    name = Path(source).resolve().name if Path(source).is_dir() else Path(source).stem
    return _inside(_cache.cached(name, _cache.stamps(files), write))


def from_values(data: object, split_seed: str) -> list[str]:
    """A list is several data sets, and so is a tuple of names or paths."""
    if isinstance(data, tuple) and all(isinstance(each, str | os.PathLike) for each in data):
        data = list(data)
    seen: collections.Counter[str] = collections.Counter()
    sources = []
    for each in data if isinstance(data, list) else [data]:
        if isinstance(each, str | os.PathLike):
            sources.append(from_path(os.fspath(each)))
            continue
        splits = choose_splits(_splits_of(each))
        name = _name_of(splits["train"])
        seen[name] += 1
        name += f"-{seen[name]}" * (seen[name] > 1)
        sources.append(_from_splits(splits, name, split_seed))
    return sources


def _from_splits(splits: dict[str, Any], name: str, split_seed: str) -> str:
    from wick._data import arrays  # NumPy is optional

    examples = {split: arrays.examples_of(each) for split, each in splits.items()}
    if arrays.are_arrays(examples):
        if "test" not in examples:
            examples = arrays.split(examples["train"], split_seed)
        write = arrays.write
    else:
        examples = {split: arrays.as_pictures(each) for split, each in examples.items()}
        write = write_examples
    return _inside(_cache.cached(name, _contents(examples), lambda path: write(examples, path)))


def _splits_of(data: object) -> Mapping[str, Any]:
    if isinstance(data, Mapping):
        return data
    # As Keras gives them: ((images, labels), (images, labels)). Or two data sets.
    match data:
        case tuple([train, test]) if not hasattr(train, "ndim") and not isinstance(train, list):
            return {"train": train, "test": test}
    return {"train": data}


def _name_of(data: object) -> str:
    if isinstance(data, tuple):
        return "arrays"
    name = getattr(getattr(data, "info", None), "dataset_name", None) or type(data).__name__
    return re.sub(r"[^\w-]+", "_", name)


def _contents(splits: dict[str, Examples]) -> list[Any]:
    parts: list[Any] = []
    for split, (inputs, labels, classes) in splits.items():
        parts.append(repr((split, labels, classes, getattr(inputs[0], "shape", None))).encode())
        parts += inputs
    return parts


def _inside(folder: Path) -> str:
    """Text without a test split is one file, and the program then splits it."""
    text = folder / f"{folder.name}.txt"
    return str(text if text.exists() and len(list(folder.iterdir())) == 1 else folder)
