"""These tests run on the installed package: see tests/python/run."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WICK_DATA", str(tmp_path / "cache"))


@pytest.fixture
def command():
    def run(*words):
        program = Path(sys.executable).with_name("wick")
        return subprocess.run([program, *map(str, words)], capture_output=True, text=True)

    return run


@pytest.fixture
def arrays():
    """60 images in three classes, each brightest in its own colour."""
    labels = np.arange(60) % 3
    images = np.random.default_rng(0).integers(0, 128, (60, 8, 8, 3), np.uint8)
    images[np.arange(60), :, :, labels] += 127
    return images, labels


@pytest.fixture
def quick():
    return {"model": "mlp1x8", "epochs": 1, "threads": 1}
