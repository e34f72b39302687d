"""Compares activation functions. Keywords are the options of the wick command.

import wick
study = wick.study(["gelu", MyActivation()], data="shakespeare", seeds=5, out="runs/mine")
"""

import json
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from wick import _options, _program
from wick._activations import Activation, formula
from wick._study import Study

__all__ = ["Study", "formula", "report", "run", "study", "train"]


def run(*command: str | os.PathLike[str], **options: object) -> str:
    """Runs any command, as in run("eval", weights="a.pth"), and returns what it prints."""
    words = [os.fspath(word) for word in command]
    return _program.run(words + _options.words_for(words, options))


def train(activation: Activation | None = None, **options: object) -> dict[str, Any]:
    """Trains one network, or resumes it. Returns its status, its folder and its scores."""
    result: dict[str, Any] = json.loads(run("train", activation=activation, json=True, **options))
    return {k: float(v) if k != "out" and v in ("nan", "inf") else v for k, v in result.items()}


def study(
    activations: Iterable[Activation] | Mapping[str, Activation] | None = None, **options: object
) -> Study:
    """Compares names, formulas, and PyTorch's functions and modules. The same call resumes."""
    return _study_in(run("study", activations=activations, **options), options.get("out"))


def report(source: str | os.PathLike[str] | Study, **options: object) -> Study:
    """Writes the report of a study's folder again, or that of a CSV file of runs into `out`."""
    folder = str(source.folder) if isinstance(source, Study) else source
    return _study_in(run("report", folder, **options), options.get("out") or folder)


def _study_in(printed: str, folder: object) -> Study:
    print(printed, end="")
    # Without `out`, the program chooses the folder. A dry run has none.
    if folder is None and (found := re.search(r"runs/\S+(?=/report\.html)", printed)):
        folder = found[0]
    return Study(None if folder is None else str(folder), printed.strip())
