"""Arrays, and data sets that yield images, as NumPy files."""

import hashlib
import io
import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from wick._data import parquet
from wick._data.examples import Examples, Foreign, number_labels, write_classes

TEST_SHARE = 0.2


def examples_of(data: Foreign) -> Examples:
    if hasattr(data, "with_format") and hasattr(data, "__len__"):  # Hugging Face's
        table = data.with_format("arrow")[:]
        return parquet.examples_in(table, Path(), data.features.to_dict())
    if isinstance(data, tuple) and len(data) == 2 and np.iterable(data[1]):
        images, labels = data
        if len(images) != len(labels):
            raise ValueError(f"the data has {len(images)} images and {len(labels)} labels")
        rows = list(zip(images, labels, strict=True))
    else:
        rows = _rows_of(data)
    if not rows:
        raise ValueError("the data has no images")
    classes = getattr(getattr(data, "dataset", data), "classes", None)  # as torchvision has them
    return Examples(
        [_pixels(image) for image, _ in rows],
        [_label(label) for _, label in rows],
        None if classes is None else [str(name) for name in classes],
    )


def _rows_of(data: Foreign) -> list[tuple[Any, Any]]:
    def rows() -> Iterator[tuple[Any, Any]]:
        is_indexed = hasattr(data, "__len__") and not hasattr(data, "__iter__")
        return map(_pair, (data[i] for i in range(len(data))) if is_indexed else data)

    is_data_set = hasattr(data, "__getitem__") and not hasattr(data, "ndim")
    if not is_data_set or isinstance(data, tuple):
        raise ValueError(
            "data is a name, a path, a tuple (images, labels), or a PyTorch or Hugging Face "
            f"data set, and not this {type(data).__name__}"
        )
    found = list(rows())
    for (first, _), (again, _) in zip(found, itertools.islice(rows(), 32), strict=False):
        if not np.array_equal(_pixels(first), _pixels(again)):
            raise ValueError(
                "the data set gives other images each time. Leave out its random transforms, "
                "since wick augments by itself"
            )
    return found


def _pair(row: object) -> tuple[Any, Any]:
    if isinstance(row, Mapping) and "label" in row and (keys := row.keys() & {"image", "img"}):
        return row[min(keys)], row["label"]
    if not isinstance(row, tuple | list) or len(row) != 2:
        raise ValueError("each item of a data set must be (image, label)")
    return row[0], row[1]


def _to_numpy(value: Foreign) -> np.ndarray:
    return value.numpy(force=True) if hasattr(value, "detach") else np.asarray(value)


def _pixels(image: Foreign) -> np.ndarray | bytes:
    """Bytes of the shape (H, W, 1) or (H, W, 3), or else those of a PNG file."""
    if getattr(image, "mode", None) not in (None, "L", "RGB") and hasattr(image, "save"):
        image.save(file := io.BytesIO(), "PNG")  # Pillow's, with a palette or transparency
        return file.getvalue()
    pixels = _to_numpy(image)
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim == 3 and pixels.shape[2] not in (1, 3) and pixels.shape[0] in (1, 3):
        pixels = pixels.transpose(1, 2, 0)
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3) or pixels.size == 0:
        raise ValueError(f"an image has the shape {pixels.shape}, and not (H, W) or (H, W, 3)")
    if pixels.dtype != np.uint8:
        top = 1 if pixels.dtype.kind in "fb" else 255
        if not (pixels.min() >= 0 and pixels.max() <= top):
            raise ValueError(
                f"an image of {pixels.dtype} runs from {pixels.min():g} to {pixels.max():g}. Give "
                "bytes, or floats from 0 to 1: wick normalises them by itself"
            )
        pixels = np.rint(pixels * (255 / top)).astype(np.uint8)
    return np.ascontiguousarray(pixels)


def _label(label: Foreign) -> object:
    row = _to_numpy(label).ravel().tolist()
    if len(row) != 1:
        if sorted(row) != [0] * (len(row) - 1) + [1]:
            raise ValueError(f"an image has the labels {row}, and wick takes one for each")
        return row.index(1)
    return int(row[0]) if isinstance(row[0], float | bool) and row[0] % 1 == 0 else row[0]


def are_arrays(splits: dict[str, Examples]) -> bool:
    shapes = {getattr(image, "shape", None) for each in splits.values() for image in each.inputs}
    return len(shapes) == 1 and None not in shapes


def as_pictures(examples: Examples) -> Examples:
    """Images of several sizes become files, which the program scales."""

    def file_of(image: np.ndarray | bytes) -> bytes:
        if isinstance(image, bytes):
            return image
        height, width, channels = image.shape
        return b"P%d %d %d 255\n%b" % (5 if channels == 1 else 6, width, height, image.tobytes())

    return examples._replace(inputs=[file_of(image) for image in examples.inputs])


def split(examples: Examples, seed: str) -> dict[str, Examples]:
    """Holds out a fifth of each class. The draw goes by the pixels, and not by order."""
    images, labels = examples.inputs, examples.labels or []
    draws: dict[Any, list[tuple[bytes, int]]] = {}
    for i, (image, label) in enumerate(zip(images, labels, strict=True)):
        draw = hashlib.sha256(f"{seed} ".encode() + image.tobytes()).digest()
        draws.setdefault(label, []).append((draw, i))
    held = {i for each in draws.values() for _, i in sorted(each)[: round(TEST_SHARE * len(each))]}
    if not held:
        raise ValueError("the data has too few images to hold some out for testing")

    def part(is_held: bool) -> Examples:
        rows = [i for i in range(len(images)) if (i in held) == is_held]
        return Examples([images[i] for i in rows], [labels[i] for i in rows], examples.classes)

    return {"train": part(False), "test": part(True)}


def write(splits: dict[str, Examples], folder: Path) -> None:
    labels, names = number_labels(splits)
    folder.mkdir()
    for name, examples in splits.items():
        np.save(folder / f"x_{name}.npy", np.stack(examples.inputs))
        np.save(folder / f"y_{name}.npy", np.array(labels[name], np.int64))
    write_classes(names, folder)
