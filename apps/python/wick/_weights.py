"""PyTorch's pickled weights, converted to safetensors."""

import json
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wick import _cache

# Where training scripts put the network in a checkpoint.
NETWORK_KEYS = ("state_dict", "model_state_dict", "model", "net")
# What the program reads beside a model from Hugging Face.
DESCRIPTIONS = ("config.json", "tokenizer.json", "vocab.json", "merges.txt")
TYPES = {
    "float16": "F16",
    "bfloat16": "BF16",
    "float32": "F32",
    "float64": "F64",
    "int32": "I32",
    "int64": "I64",
    "uint8": "U8",
    "bool": "BOOL",
}


def from_path(source: str) -> str:
    """Any source but a pickle, or a folder with one as its model, is the program's own."""
    file = Path(source)
    if file.is_dir() and not (file / "model.safetensors").exists():
        file /= "pytorch_model.bin"
    if not _is_pickle(file):
        return source
    beside = [file.with_name(name) for name in DESCRIPTIONS if file.name == "pytorch_model.bin"]
    beside = [each for each in beside if each.exists()]

    def write(path: Path) -> None:
        if beside:
            path.mkdir()
            for each in beside:
                shutil.copy(each, path)
        _save(_load(file), path / "model.safetensors" if beside else path, file)

    name = file.absolute().parent.name if beside else file.name
    return str(_cache.cached(name, _cache.stamps([file, *beside]), write))


def _is_pickle(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        start = stream.read(8)
    # A safetensors file starts with the length of its header, which may begin with 0x80 too.
    return start.startswith(b"PK\3\4") or (start.startswith(b"\x80") and any(start[4:]))


def _load(file: Path) -> Mapping[str, Any]:
    import torch

    if torch.__version__ < "2.6":  # before it, a file could run code in spite of weights_only
        raise ValueError(f"reading {file} safely needs PyTorch 2.6 or later")
    try:
        stored = torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:
        if found := re.search(r"GLOBAL (\S+)", str(error)):
            raise ValueError(
                f"{file} holds a {found[1]}, and to load that could run any code. If you trust the "
                "file, load it yourself, and save only the model's state_dict()"
            ) from None
        raise ValueError(f"{file} is damaged, or not a state_dict that torch.save wrote") from error
    while isinstance(stored, Mapping):
        if stored and all(isinstance(value, torch.Tensor) for value in stored.values()):
            return stored
        inner = [stored[key] for key in NETWORK_KEYS if isinstance(stored.get(key), Mapping)]
        stored = inner[0] if inner else None
    raise ValueError(f"{file} holds no state_dict, by itself or under {', '.join(NETWORK_KEYS)}")


def _save(tensors: Mapping[str, Any], path: Path, source: Path) -> None:
    """The safetensors package would need NumPy too, and refuses tensors that layers share."""
    import ctypes  # which some builds of Python lack

    header, end = {}, 0
    for name, tensor in tensors.items():
        kind = TYPES.get(str(tensor.dtype).removeprefix("torch."))
        if kind is None or tensor.is_sparse or tensor.is_meta:
            raise ValueError(f"{source}: {name} is not a plain tensor of a type that wick reads")
        start, end = end, end + tensor.nbytes
        header[str(name)] = {"dtype": kind, "shape": tensor.shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    with path.open("wb") as stream:
        stream.write(len(text).to_bytes(8, "little") + text)
        for tensor in tensors.values():
            flat = tensor.contiguous()
            stream.write((ctypes.c_char * flat.nbytes).from_address(flat.data_ptr()))
