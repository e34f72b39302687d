"""Compares exported networks with wick: one of each family, and the modules in modules.cpp.

    python tests/export/check.py build onnx     needs onnx and onnxruntime
    python tests/export/check.py build torch    needs torch, safetensors and numpy

Names after those choose among the networks.
"""

import argparse
import json
import runpy
import subprocess
import tempfile
from pathlib import Path

import numpy as np

ACTIVATION = 'it\'s """\\ = x*sigmoid(b*x) + a*log1p(relu(x)) where a=0.1, b=1 per channel'
CLASSES = sorted(['"""; import os #', "back\\slash", "{猫}\n"])
FAMILIES = {
    "resnet8": [],
    "plain8": [],
    "resnet18": [],
    "resnet18-imagenet": [],
    "resnet50-imagenet": [],
    "wrn10-2": ["--dropout", "0.25"],
    "mobilenetv2": [],
    "airbench16": [],
    "vit2x64": ["--dropout", "0.25"],
    "vit1x32-glu": [],
    "mlp2x16": ["--dropout", "0.25"],
}
LANGUAGE_MODELS = ("gpt1x32", "llama1x32")
BATCH_SIZES = (1, 2, 5)


def run(*command):
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


def write_pictures(folder, count, size):
    """Returns the pictures by their files' names, as (C, H, W) from 0 to 1."""
    dice = np.random.default_rng(count)
    pictures = {}
    for i in range(count):
        pixels = (dice.integers(0, 100, (size, size, 3)) + dice.integers(0, 156, 3)).astype("u1")
        path = folder / CLASSES[i % 3] / f"{i}.ppm"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(f"P6 {size} {size} 255\n".encode() + pixels.tobytes())
        pictures[str(path)] = pixels.transpose(2, 0, 1).astype("f4") / 255
    return pictures


def softmax(logits):
    powers = np.exp(logits - logits.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


def load_onnx(path, weights):
    import onnx
    import onnxruntime

    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    classes = json.loads(session.get_modelmeta().custom_metadata_map.get("classes", "[]"))
    return lambda x: session.run(["output"], {"input": x})[0], classes


def load_torch(path, weights):
    import torch

    source = runpy.run_path(path)
    network = source["load"](weights)
    return lambda x: network(torch.from_numpy(x)).detach().numpy(), source["CLASSES"]


def check_training(wick, path, weights, images, has_dropout):
    """The module trains as wick's does, and wick reads the weights that it then has."""
    import torch
    from safetensors.torch import save_file

    source = runpy.run_path(path)
    assert source["IMAGE_SIZE"] == images.shape[-1]
    assert source["METADATA"]["crop"] == metadata_of(weights)["crop"]
    network = source["load"](weights).train()
    before = {name: x.clone() for name, x in network.state_dict().items()}
    x, labels = torch.from_numpy(images), torch.arange(len(images)) % 3
    assert torch.equal(network(x), network(x)) != has_dropout

    def loss():
        torch.manual_seed(0)
        return torch.nn.functional.cross_entropy(network(x), labels)

    frozen = [name for name, p in network.named_parameters() if not p.requires_grad]
    assert len(frozen) == (7 if source["METADATA"]["model"].startswith("airbench") else 0)
    first = loss()
    first.backward()
    assert all((p.grad is not None) == p.requires_grad for p in network.parameters())
    norm = torch.nn.utils.get_total_norm([p.grad for p in network.parameters() if p.requires_grad])
    torch.optim.SGD(network.parameters(), lr=0.01 / norm.item() ** 2).step()
    assert loss() < first
    for name, after in network.state_dict().items():
        assert "running" not in name or not torch.equal(after, before[name]), name

    trained = weights.with_name("trained.safetensors")
    source["save"](network, trained)
    stored = metadata_of(weights)
    assert metadata_of(trained) == stored
    run(wick, "export", "--weights", trained, "--out", path.with_name("again.py"))
    assert path.with_name("again.py").read_text() == path.read_text()

    # Weights that were trained afresh have seen none of the run's pictures.
    source["save"](source["Network"](), trained)
    assert not any(key.startswith("trained") for key in metadata_of(trained))
    assert json.loads(metadata_of(trained)["classes"]) == CLASSES

    for key, other in (("activation", "relu"), ("classes", json.dumps(CLASSES[::-1]))):
        save_file(network.state_dict(), trained, stored | {key: other})
        try:
            source["load"](trained)
        except ValueError:
            continue
        raise AssertionError(f"it loads weights with another {key}")
    save_file(network.state_dict(), trained, stored | {"any key": "kept"})
    source["save"](source["load"](trained), weights.with_name("further.safetensors"))
    assert metadata_of(weights.with_name("further.safetensors")) == stored | {"any key": "kept"}


def metadata_of(path):
    from safetensors import safe_open

    with safe_open(path, "np") as file:
        return file.metadata()


def check_first_weights(path, weights):
    """A new module's tensors are spread like those of `weights`, which took one small step."""
    import torch

    torch.manual_seed(0)
    source = runpy.run_path(path)
    wicks = source["load"](weights).state_dict()
    for name, x in source["Network"]().named_parameters():
        ours, theirs = (np.sort(each.detach().numpy(), None) for each in (x, wicks[name]))
        # Quantiles of two samples differ by about σ/√n, on average.
        allowed = 1e-3 + 8 * max(ours.std(), theirs.std()) / ours.size**0.5
        assert np.abs(ours - theirs).mean() < allowed, name


def check_decay(path):
    source = runpy.run_path(path)
    network = source["Network"]()
    names = {x: name for name, x in network.named_parameters()}
    for optimizer in ("sgd", "adamw"):
        decayed, others = source["parameter_groups"](network, optimizer, 0.5)
        assert (decayed["weight_decay"], others["weight_decay"]) == (0.5, 0)
        assert len(decayed["params"]) + len(others["params"]) == len(names)
        exempt = {name for name in names.values() if name.endswith((".a", ".b"))}
        if optimizer == "adamw":
            exempt |= {name for x, name in names.items() if x.dim() == 1 or name == "positions"}
        assert {names[x] for x in others["params"]} == exempt


def check_drawn(path):
    """The first weights of the module Drawn."""
    new = runpy.run_path(path)["Network"]().state_dict()
    spreads = {
        "fc.weight": (0.5, 0.02),
        "fc.bias": (0.25, 0),
        "norm.weight": (0, 0),
        "uniform": (2.75, 0.5 / 12**0.5),
        "clamped": (0.399, 0.584),
    }
    for name, spread in spreads.items():
        np.testing.assert_allclose((new[name].mean(), new[name].std()), spread, 0.1, err_msg=name)
    assert new["uniform"].min() >= 2.5 and new["uniform"].max() <= 3
    np.testing.assert_allclose(new["ramp"], np.linspace(0, 1, 200), atol=1e-6)


def check_gradients(path, weights, x, expected):
    import torch

    network = runpy.run_path(path)["load"](weights)
    if expected:
        network(torch.from_numpy(x)).square().mean().backward()
    found = {name: p.grad for name, p in network.named_parameters() if p.grad is not None}
    assert found.keys() == expected.keys()
    for name, gradient in found.items():
        np.testing.assert_allclose(gradient.flatten(), expected[name], 1e-3, 1e-5, err_msg=name)


def check_family(wick, folder, model, target):
    size = 40 if model.endswith("imagenet") else 9  # which a transformer's patches do not divide
    write_pictures(folder / "data/train", 6, size)
    pictures = write_pictures(folder / "data/test", 5, size)
    run(
        *[wick, "train", "--data", folder / "data", "--image-size", str(size), "--model", model],
        *["--activation", ACTIVATION, "--optimizer", "sgd", "--momentum", "0", "--lr", "0.001"],
        *["--clip-grad", "1", "--no-augment", "--epochs", "1", "--out", folder / "run"],
        *FAMILIES[model],
    )
    weights, path = folder / "run/model.safetensors", folder / f"model{target.extension}"
    run(wick, "export", "--weights", weights, "--out", path)
    rows = json.loads(run(wick, "predict", "--weights", weights, "--json", *pictures))
    expected = np.array([[row["probabilities"][name] for name in CLASSES] for row in rows])
    assert np.ptp(expected, axis=0).max() > 0.01, "the pictures must get different results"

    network, classes = target.load(path, weights)
    assert classes == CLASSES
    images = np.stack(list(pictures.values()))
    error = max(np.abs(softmax(network(images[:n])) - expected[:n]).max() for n in BATCH_SIZES)
    assert error < 1e-4, error
    if target.load is load_torch:
        check_training(wick, path, weights, images, "--dropout" in FAMILIES[model])
        check_first_weights(path, weights)
        check_decay(path)
    return error


def check_language_model(wick, folder, model, target):
    """The export's loss on a text is the one that wick train reports."""
    text = np.frombuffer(Path(__file__).read_bytes()[:2000], "u1")
    (folder / "text.txt").write_bytes(text.tobytes())
    result = run(
        *[wick, "train", "--data", folder / "text.txt", "--model", model, "--context", "8"],
        *["--activation", "swiglu", "--optimizer", "muon", "--lr", "0.01", "--steps", "10"],
        *["--json", "--out", folder / "run"],
    )
    weights, path = folder / "run/model.safetensors", folder / f"model{target.extension}"
    run(wick, "export", "--weights", weights, "--out", path)
    network, _ = target.load(path, weights)
    tokens = text[1800:].astype("i8")
    x, y = tokens[:192].reshape(-1, 8), tokens[1:193]
    logits = network(x)
    np.testing.assert_allclose(network(x[:3, :5]), logits[:3, :5], 1e-4, 1e-5)
    loss = -np.log(softmax(logits.reshape(192, -1))[np.arange(192), y]).mean()
    error = abs(loss - json.loads(result)["test_loss"])
    assert error < 1e-4, error
    return error


def array(tensor):
    return np.array(tensor["values"], tensor["dtype"]).reshape(tensor["shape"])


def check_module(stem, target):
    results = json.loads(stem.with_suffix(".json").read_text())
    x, y = array(results["x"]), array(results["y"])
    path, weights = stem.with_suffix(target.extension), stem.with_suffix(".safetensors")
    network, _ = target.load(path, weights)
    within = (1e-9, 1e-9) if y.dtype == np.float64 else (1e-4, 1e-5)
    for n in BATCH_SIZES:
        np.testing.assert_allclose(network(x[:n]), y[:n], *within, equal_nan=False, strict=True)
        for shorter in map(array, results.get("shorter", [])):
            found = network(x[:n, : shorter.shape[1]])
            np.testing.assert_allclose(found, shorter[:n], *within, equal_nan=False, strict=True)
    if target.load is load_torch and stem.name == "drawn":
        check_drawn(path)
    if target.load is load_torch:
        check_gradients(path, weights, x, results["gradients"])
    return np.abs(network(x) - y).max()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("build", type=Path)
    parser.add_argument("runtime", choices=["onnx", "torch"])
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    load, extension = (load_onnx, ".onnx") if options.runtime == "onnx" else (load_torch, ".py")
    target = argparse.Namespace(load=load, extension=extension)

    with tempfile.TemporaryDirectory() as folder:
        run(options.build / "tests/export_modules", folder)
        modules = sorted(path.stem for path in Path(folder).glob("*.json"))
        assert modules
        for name in options.names or [*modules, *FAMILIES, *LANGUAGE_MODELS]:
            print(f"{name:<20}", end="", flush=True)
            if name in modules:
                error = check_module(Path(folder, name), target)
            else:
                check = check_family if name in FAMILIES else check_language_model
                with tempfile.TemporaryDirectory() as own:
                    error = check(options.build / "wick", Path(own), name, target)
            print(f"differs by {error:.1e}")


if __name__ == "__main__":
    main()
