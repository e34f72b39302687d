"""Keeps what was converted for the program, so that it is converted once."""

import contextlib
import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

FORMAT_VERSION = 1
UNUSED_SECONDS = 30 * 24 * 3600


def _folder() -> Path:
    """It lies in the program's data folder."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("WICK_DATA") or home / "wick") / "converted"


def stamps(files: Iterable[Path]) -> list[bytes]:
    """What tells that files have not changed, without reading them."""
    stats = [(file.resolve(), file.stat()) for file in files]
    return [repr((file, s.st_size, s.st_mtime_ns, s.st_ctime_ns)).encode() for file, s in stats]


def cached(name: str, key: Iterable[Any], write: Callable[[Path], None]) -> Path:
    """A path that ends in `name`, which `write` makes unless it has for these bytes of `key`."""
    digest = hashlib.sha256(os.fsencode(name))
    for part in key:
        digest.update(hashlib.sha256(part).digest())
    prefix = f"wick-{FORMAT_VERSION}-"
    entry = _folder() / (prefix + digest.hexdigest()[:32])
    if not (entry / name).exists():
        entry.parent.mkdir(parents=True, exist_ok=True)
        # Only its owner can read a temporary folder, and it is renamed whole.
        with tempfile.TemporaryDirectory(prefix=prefix, dir=entry.parent) as partial:
            write(Path(partial) / name)
            try:
                Path(partial).rename(entry)
            except OSError:
                if not (entry / name).exists():  # or another process was first
                    raise
        _remove_unused(entry.parent.glob(prefix + "*"))
    with contextlib.suppress(OSError):
        entry.touch()
    return entry / name


def _remove_unused(entries: Iterable[Path]) -> None:
    for entry in entries:
        with contextlib.suppress(OSError):
            if entry.stat().st_mtime < time.time() - UNUSED_SECONDS:
                shutil.rmtree(entry)
