import argparse
import io
import json
import os
from pathlib import Path

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file
from torch.utils.data import TensorDataset

import wick
from wick._data import from_path

NAMES = ["T-shirt/top", "..", "zèbre"]


def trained_on(data, quick, out="run", **options):
    wick.train(data=data, out=out, **quick, **options)
    return json.loads(Path(out, "run.json").read_text())["settings"]


def classes_of(run):
    with safe_open(f"{run}/model.safetensors", "pt") as weights:
        return json.loads(weights.metadata()["classes"])


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def hugging_face(images, labels, names=NAMES):
    features = {"image": datasets.Image(), "label": datasets.ClassLabel(names=names)}
    columns = {"image": [png(image) for image in images], "label": labels}
    return datasets.Dataset.from_dict(columns, datasets.Features(features))


def test_every_form_of_the_same_images_is_the_same_data(arrays, quick):
    images, labels = arrays
    settings = trained_on(arrays, quick)
    assert (settings["train_images"], settings["test_images"]) == (48, 12)
    tensors = torch.tensor(images).permute(0, 3, 1, 2) / 255, torch.tensor(labels)
    forms = [
        (np.asfortranarray(images), list(labels)),
        (images.astype(np.int64), np.eye(3)[labels]),
        ([Image.fromarray(image) for image in images], labels[:, None].astype(float)),
        tensors,
        TensorDataset(*tensors),
    ]
    for i, form in enumerate(forms):
        assert trained_on(form, quick, f"run{i}")["data_checksum"] == settings["data_checksum"]
    other = trained_on(arrays, quick, "other", split_seed=1)
    assert other["data_checksum"] != settings["data_checksum"]


def test_a_given_test_split_and_names_are_kept(arrays, quick):
    images, names = arrays[0], np.array(NAMES)[arrays[1]]
    settings = trained_on(((images[:50], names[:50]), (images[50:], names[50:])), quick)
    assert (settings["test_images"], classes_of("run")) == (10, sorted(NAMES))


@pytest.mark.parametrize("names", [["2", "0", "1"], ["a 2", "b 0", "c 1"]])
def test_names_with_numbers_stay_with_their_images(arrays, quick, names):
    images, labels = arrays
    hugging_face(images, labels, names).to_parquet("d.parquet")
    trained_on("d.parquet", quick | {"epochs": 20}, lr=0.01, image_size=4)
    Path("red.png").write_bytes(png(images[0]))
    (found,) = json.loads(wick.run("predict", "red.png", weights="run", json=True))
    assert found["class"] == names[0]


def test_images_of_several_sizes_are_scaled(arrays, quick):
    images = [image[: 4 + i % 5] for i, image in enumerate(arrays[0])]
    assert trained_on((images, arrays[1]), quick, image_size=6)["image_shape"] == [6, 6, 3]


class Flipping(TensorDataset):
    def __getitem__(self, i):
        image, label = super().__getitem__(i)
        return image.flip(0) if torch.rand(()) < 0.5 else image, label


def test_bad_data_is_refused(arrays, quick):
    images, labels = arrays
    for data, why in [
        ((images / 128 - 1, labels), "wick normalises"),
        ((images, labels[1:]), "60 images and 59 labels"),
        ((images, labels / 2), "label [01].5"),
        ((images, labels - 1), "label -1"),
        ((images, np.ones((60, 3))), "one for each"),
        ((images.reshape(60, -1), labels), "has the shape"),
        ((images[:0], labels[:0]), "no images"),
        (images, "not this ndarray"),
        ({"a": arrays, "b": arrays}, "none is called train"),
        (Flipping(torch.tensor(images), torch.tensor(labels)), "random transforms"),
    ]:
        with pytest.raises(ValueError, match=why):
            wick.train(data=data, **quick)
    assert not Path("runs").exists()


def test_parquet_is_its_hugging_face_data_set(arrays, quick, command):
    images, labels = arrays
    splits = {
        "train": hugging_face(images[:45], labels[:45]),
        "validation": hugging_face(images[45:], labels[45:]),
        "test": hugging_face(images[:3], [-1] * 3),
    }
    Path("pets/data").mkdir(parents=True)
    for name, split in splits.items():
        split.to_parquet(f"pets/data/{name}-00000-of-00001.parquet")
    settings = trained_on("pets", quick)
    assert (settings["data"], settings["test_images"]) == ("pets", 15)
    assert classes_of("run") == NAMES
    in_memory = trained_on(datasets.DatasetDict(splits), quick, "other")
    assert in_memory["data_checksum"] == settings["data_checksum"]
    assert (
        "in 3 classes" in command("data", "info", "pets/data/train-00000-of-00001.parquet").stdout
    )


def test_parquet_of_text_is_that_text(quick):
    lines = [f"line {i} of a dull book" for i in range(300)]
    pq.write_table(pa.table({"text": lines}), "book.parquet")
    Path("book.txt").write_text("\n".join(lines) + "\n")
    options = {"model": "gpt1x32", "steps": 10, "context": 8, "threads": 1}
    checksums = [
        trained_on(f"book.{end}", options, end)["data_checksum"] for end in ("parquet", "txt")
    ]
    assert checksums[0] == checksums[1]


def test_bad_parquet_is_refused_and_one_among_pictures_left_to_the_program(arrays, command):
    Path("cut.parquet").write_bytes(b"PAR1")
    pq.write_table(pa.table({"price": [1]}), "prices.parquet")
    for name in "ab":
        Path("both", name).mkdir(parents=True)
        pq.write_table(pa.table({"text": [name]}), f"both/{name}/train.parquet")
    for path, why in [
        ("cut.parquet", "cannot read"),
        ("prices.parquet", "price"),
        ("both", "several"),
    ]:
        done = command("data", "info", path)
        assert (done.returncode, why in done.stderr) == (2, True)
    for i, (image, label) in enumerate(zip(*arrays, strict=True)):
        Path(f"pets/{label}").mkdir(parents=True, exist_ok=True)
        Path(f"pets/{label}/{i}.png").write_bytes(png(image))
    Path("prices.parquet").rename("pets/prices.parquet")
    assert from_path("pets") == "pets"


def test_pickled_weights_score_as_their_safetensors(arrays, quick):
    trained_on(arrays, quick | {"model": "resnet8"})
    state = load_file("run/model.safetensors")
    options = {"data": arrays, "model": "resnet8", "activation": "relu", "image_size": 8}

    def loss(weights):
        return json.loads(wick.run("eval", weights=weights, json=True, **options))["loss"]

    wanted = loss("run")
    strided = {k: v.mT.contiguous().mT if v.dim() > 1 else v for k, v in state.items()}
    torch.save({"epoch": 1, "state_dict": strided}, "a.pt")
    torch.save(state, "b.bin", _use_new_zipfile_serialization=False)
    assert loss("a.pt") == loss("b.bin") == pytest.approx(wanted)
    torch.save({name: 2 * tensor for name, tensor in state.items()}, "a.pt")
    assert loss("a.pt") != pytest.approx(wanted)


def test_a_pickle_of_more_than_tensors_is_not_loaded():
    torch.save({"state_dict": {"a": torch.ones(1)}, "args": argparse.Namespace()}, "args.pth")
    torch.save([torch.ones(1)], "list.pth")
    Path("cut.pth").write_bytes(Path("list.pth").read_bytes()[:100])
    for name, why in [
        ("args", "argparse.Namespace"),
        ("list", "no state_dict"),
        ("cut", "damaged"),
    ]:
        with pytest.raises(ValueError, match=why):
            wick.run("eval", weights=f"{name}.pth")
    assert not any(Path("cache/converted").iterdir())


def test_only_wicks_own_unused_conversions_are_removed(arrays, quick):
    trained_on(arrays, quick)
    (old,) = Path("cache/converted").iterdir()
    (mine := Path("cache/converted/mine")).mkdir()
    for folder in (old, mine):
        os.utime(folder, (0, 0))
    trained_on(arrays, quick, "other", split_seed=1)
    assert (old.exists(), mine.exists()) == (False, True)
