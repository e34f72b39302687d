"""Pictures with their labels, or text, and the folder that the program reads them from."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

# An object of a library that may not be installed, known by what it can do.
Foreign = Any
Split = TypeVar("Split")

SPLITS = ("train", "test", "validation", "valid", "val", "dev")


class Examples(NamedTuple):
    inputs: Any  # for each example, the bytes of a picture's file or of a text, or its pixels
    labels: list[Any] | None = None  # numbers or names, or None for text
    classes: list[str] | None = None  # the names of labels that are numbers


def choose_splits(splits: Mapping[str, Split]) -> dict[str, Split]:
    """A training split, and the first of those that can serve for testing."""
    if len(splits) == 1:
        return {"train": next(iter(splits.values()))}
    tests = [name for name in SPLITS[1:] if name in splits and not _is_unlabelled(splits[name])]
    if "train" not in splits:
        raise ValueError(f"the data has the splits {list(splits)}, and none is called train")
    return {"train": splits["train"]} | ({"test": splits[tests[0]]} if tests else {})


def _is_unlabelled(split: Foreign) -> bool:
    """Hugging Face labels a test set -1 where the labels are secret."""
    if "label" not in getattr(split, "column_names", ()):
        return False
    return all((each.as_py() if hasattr(each, "as_py") else each) == -1 for each in split["label"])


def number_labels(splits: dict[str, Examples]) -> tuple[dict[str, list[int]], list[str]]:
    """Each split's labels as numbers, and the classes' names if they have any."""
    labels: dict[str, list[Any]] = {split: each.labels or [] for split, each in splits.items()}
    classes = splits["train"].classes
    if classes is not None:
        # ImageNet has two classes called crane.
        classes = [
            f"{name} ({i})" if name in classes[:i] else name for i, name in enumerate(classes)
        ]
    if any(each.classes not in (None, splits["train"].classes) for each in splits.values()):
        raise ValueError("the training and the test split name their classes differently")
    used = {label for each in labels.values() for label in each}
    is_text = all(isinstance(label, str) and label.strip() for label in used)
    for label in [] if is_text else used:
        if not isinstance(label, int) or label < 0 or (classes and label >= len(classes)):
            raise ValueError(
                f"an image has the label {label!r}, which is no class's number or name"
            )
    if not is_text and not classes:
        return labels, []
    names = {label: classes[label] if classes and not is_text else label for label in sorted(used)}
    # The program takes a number in every name of classes.txt for the class's place.
    places = {k: int(n[0]) for k, name in names.items() if (n := re.search(r"^\d+|\d+$", name))}
    order = sorted(places, key=places.__getitem__) if len(places) == len(names) else list(names)
    numbers = {label: number for number, label in enumerate(order)}
    renumbered = {split: [numbers[label] for label in each] for split, each in labels.items()}
    return renumbered, [names[label] for label in order]


def write_classes(names: list[str], folder: Path) -> None:
    if names:
        lines = "".join(" ".join(name.split()) + "\n" for name in names)
        (folder / "classes.txt").write_text(lines, encoding="utf-8")


def write_examples(splits: dict[str, Examples], folder: Path) -> None:
    folder.mkdir()
    if splits["train"].labels is None:
        for split, examples in splits.items():
            with (folder / f"{split if 'test' in splits else folder.name}.txt").open("wb") as file:
                file.writelines(text.removesuffix(b"\n") + b"\n" for text in examples.inputs)
        return
    # Folders go by number, since a class's name may hold anything.
    labels, names = number_labels(splits)
    for split, examples in splits.items():
        root = folder / split if "test" in splits else folder
        for label in set(labels[split]):
            (root / str(int(label))).mkdir(parents=True)
        for row, (picture, label) in enumerate(zip(examples.inputs, labels[split], strict=True)):
            # The program tells a picture's format by its contents.
            (root / str(int(label)) / f"row-{row:08}.png").write_bytes(picture)
    write_classes(names, folder)
