import html
import json
import math
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pytest
from torch import nn

import wick
from wick.__main__ import converted
from wick._options import words_for


def test_a_study_resumes_and_grows(arrays, quick):
    activations = [nn.ReLU(), nn.PReLU(4), "+<mine> = sin(x)"]
    options = {"seeds": 2, "timing_rounds": 0, **quick}
    study = wick.study(activations, data=arrays, **options)
    names = {"relu", "PReLU", "+<mine>"}
    assert sorted((row["activation"], row["seed"]) for row in study.results) == sorted(
        (name, seed) for name in names for seed in (0, 1)
    )
    assert all(0 <= row["test_accuracy"] <= 1 for row in study.results)
    assert all(math.isnan(row["validation_loss"]) for row in study.results)
    assert {(row["activation"], row["baseline"], row["seeds"]) for row in study.comparisons} == {
        (name, "relu", 2) for name in names - {"relu"}
    }
    assert html.escape((study.folder / "report.html").read_text()) in study._repr_html_()

    same = (arrays[0].copy(), arrays[1].copy())
    again = wick.study(activations, data=same, **options)
    seconds = [row["seconds"] for row in study.results]
    assert (again.folder, [row["seconds"] for row in again.results]) == (study.folder, seconds)
    wick.study({"mine": lambda x: x.tanh()}, data=same, out=study.folder, timing_rounds=0)
    assert {row["activation"] for row in wick.report(study).results} == {*names, "mine"}
    with pytest.raises(ValueError, match="arrays"):
        wick.study(data=(255 - arrays[0], arrays[1]), out=study.folder)


def test_modules_of_one_class_go_by_their_formulas():
    words = words_for(["study"], {"activations": [nn.ELU(1), nn.ELU(2), nn.PReLU]})
    assert words[1:] == ["elu(x)", "elu(x, 2)", "PReLU = prelu(x, weight) where weight=0.25"]


def test_keywords_become_flags():
    switches = {"augment": False, "shuffle": True, "mirror": False, "no_precise_norm": True}
    assert words_for(["study"], switches) == ["--no-augment", "--no-mirror", "--no-precise-norm"]
    values = {"lr": np.array([0.1, 1e-5]), "out": Path("a b"), "new": {"a": (1, 2)}, "seed": None}
    assert words_for(["study"], values) == [
        "--lr",
        "0.1",
        "1e-05",
        "--out",
        "a b",
        "--new",
        "a=1,2",
    ]


def test_errors_are_the_programs(capsys):
    with pytest.raises(ValueError, match="Did you mean --epochs"):
        wick.study(epoch=3)
    with pytest.raises(ValueError, match="--agument"):
        wick.study(agument=False)
    with pytest.raises(ValueError, match=r"two readings.*\n +1/2x\n +\^$"):
        wick.train("1/2x")
    assert capsys.readouterr().err == ""


def test_a_dry_run_has_no_results(arrays, quick):
    study = wick.study(data=arrays, dry_run=True, **quick)
    assert (study.results, "2 to train" in repr(study)) == ([], True)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_ctrl_c_stops_a_run_that_then_resumes(arrays, quick, send):
    np.savez("data.npz", x_train=arrays[0], y_train=arrays[1], x_test=arrays[0], y_test=arrays[1])
    options = quick | {"data": "data.npz", "out": "run", "schedule": "constant"}
    code = f"import wick; wick.train(**{options | {'epochs': 100_000}})"
    with subprocess.Popen(
        [sys.executable, "-c", code],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # a background job ignores it
    ) as python:
        next(line for line in python.stderr if "epoch 3/" in line.lower())
        send(python.pid, signal.SIGINT)
        assert python.stderr.read().endswith("KeyboardInterrupt\n")
    before = Path("run/metrics.csv").read_text()
    epochs = len(before.splitlines())
    assert wick.train(**options | {"epochs": epochs})["epochs"] == epochs
    assert Path("run/metrics.csv").read_text().startswith(before)


SOURCE = """
import torch
print("on import")

class Gate(torch.nn.Module):
    def __init__(self, slope=2):
        super().__init__()
        self.slope = slope

    def forward(self, x):
        return x * torch.sigmoid(self.slope * x)

if __name__ == "__main__":
    raise SystemExit
"""


def test_the_command_takes_a_class_in_a_file(command):
    Path("my gate.py").write_text(SOURCE)
    done = command("formula", "my gate.py:Gate", "--json", "--at", 1)
    assert json.loads(done.stdout)[0]["value"] == pytest.approx(1 / (1 + math.exp(-2)))
    typed = ["relu", "a = my gate.py:Gate(slope = 3)", "glu(my gate.py:Gate)"]
    assert converted(["study", "--activations", *typed])[2:] == [
        "relu",
        "a = x*sigmoid(x*3)",
        "Gate-GLU = glu(x*sigmoid(x*2))",
    ]
    assert converted(["generate", "--activation=my gate.py:Gate", "my gate.py:Gate"])[1:] == [
        "--activation=Gate = x*sigmoid(x*2)",
        "my gate.py:Gate",
    ]
    for word, why in [
        ("my gate.py", "name the"),
        ("my gate.py:G", "NameError"),
        ("a.py:G", "no file"),
    ]:
        with pytest.raises(ValueError, match=why):
            converted(["formula", word])


def test_the_notebook():
    shutil.copytree("/usr/share/datasets/fashion-mnist", "cache/fashion-mnist")
    notebook = nbformat.read(Path(__file__).parents[2] / "docs/python.ipynb", 4)
    cells = nbclient.execute(notebook).cells
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    shown = "".join(output.get("text", "") for output in outputs)
    assert "images/s" in shown and "\r" in shown and "\x1b" not in shown
    frame, report = (output.data["text/html"] for output in outputs[-2:])
    assert "verdict" in frame and "Ripple" in frame
    assert report.startswith("<iframe") and "Ripple" in report
