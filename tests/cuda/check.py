#!/usr/bin/env python3
"""Checks wick on a real GPU, and writes what it found to one file that names the card.

Build everything first with WICK_CUDA=ON, or unpack what `pack` has made. The timings need a
Python that has PyTorch for CUDA.
"""

import argparse
import json
import os
import random
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
COMMAND_SECONDS = 600  # only a command that hangs should reach this

# A model of each family, with the side of its images and its batch size for the timings.
FAMILIES = {
    "resnet20": (32, 128),
    "resnet18": (32, 128),
    "resnet18-imagenet": (224, 32),
    "wrn16-4": (32, 128),
    "mobilenetv2": (32, 128),
    "airbench64": (32, 500),
    "vit6x192": (32, 128),
    "vit6x192-glu": (32, 128),
    "mlp4x512": (32, 128),
}
# With their activations and batch sizes. Their heads have 32 and 64 channels.
LANGUAGE_MODELS = {"gpt4x128": ("gelu", 32), "llama6x384": ("swiglu", 64)}

Findings = dict[str, Any]


class CheckError(Exception):
    """A check did not pass."""


class MissingError(Exception):
    """This machine lacks what a check needs."""


def require(condition: bool, message: str) -> None:
    if not condition:
        raise CheckError(message)


def run(*command: str | int | Path) -> str:
    """The standard output of a command that must succeed."""
    words = [str(word) for word in command]
    try:
        result = subprocess.run(
            words, capture_output=True, text=True, errors="replace", timeout=COMMAND_SECONDS
        )
    except FileNotFoundError:
        raise CheckError(f"{words[0]} was not found. See docs/gpu.md.") from None
    except subprocess.TimeoutExpired as error:
        raise CheckError(str(error)) from None
    output = (result.stdout + result.stderr).strip()[-20000:]
    require(
        result.returncode == 0, f"{shlex.join(words)} ended with {result.returncode}:\n{output}"
    )
    return result.stdout.strip()


def check_tests(build: Path, _: Path) -> Findings:
    """Kernels against the reference, replay against eager, and three steps against PyTorch."""
    commands = {"backend": [build / "tests/cuda/cuda_device_tests"]}
    for name in ("core", "ops", "layers", "optim", "models", "loader"):
        commands[name] = [build / f"tests/{name}_tests", "--device=cuda"]
    with ThreadPoolExecutor() as threads:
        outputs = threads.map(lambda command: run(*command), commands.values())
    return {name: output.splitlines()[-2] for name, output in zip(commands, outputs, strict=True)}


def check_auto(build: Path, scratch: Path) -> Findings:
    """With an empty cache, the card passes its proof and is taken by default."""
    command = ["env", f"WICK_KERNEL_CACHE={scratch / 'kernels'}", build / "wick", "train"]
    command += ["--data", write_stripes(scratch / "stripes", 8, 40), "--model", "mlp1x4"]
    run(*command, "--epochs", "1", "--out", scratch / "run")
    hardware = json.loads((scratch / "run/run.json").read_bytes())["hardware"][-1]
    require(hardware["threads"] == 0, f"the run took the CPU: {hardware}")
    return {"hardware": hardware}


def check_gradients(build: Path, _: Path) -> Findings:
    """Every operation, layer and activation against finite differences, in float64."""
    checks = json.loads(run(build / "wick", "gradcheck", "--device", "cuda", "--json"))
    return {"checks": len(checks), "largest_error": max(each["largest_error"] for each in checks)}


def find_sanitizer() -> str:
    """On the PATH, or where the toolkit or pip puts it."""
    pip = Path(sysconfig.get_path("purelib")) / "nvidia/cu13/bin"
    path = os.pathsep.join([*os.get_exec_path(), "/usr/local/cuda/bin", str(pip)])
    return shutil.which("compute-sanitizer", path=path) or "compute-sanitizer"


def check_sanitizer(build: Path, _: Path) -> Findings:
    # wick checks each status itself, and NVIDIA's libraries make calls that they expect to fail.
    sanitizer = [find_sanitizer(), "--error-exitcode=1", "--report-api-errors=no"]
    tests = build / "tests/cuda/cuda_device_tests"
    own_training_kernels = [
        "--kernel-name",
        "kns=wick_",
        str(tests),
        "--test-case=a ResNet*,tiles*,attention*",
    ]
    outputs = {"memcheck": run(*sanitizer, "--tool=memcheck", tests)}
    for tool in ("racecheck", "synccheck"):
        outputs[tool] = run(*sanitizer, f"--tool={tool}", *own_training_kernels)
    return {tool: output.splitlines()[-1] for tool, output in outputs.items()}


def check_training(build: Path, scratch: Path) -> Findings:
    """Two epochs of ResNet-20 on CIFAR-10, after which PyTorch's training loss is about 1.08."""
    wick = build / "wick"
    try:
        run(wick, "data", "info", "cifar10")
    except CheckError as error:
        raise MissingError(str(error)) from None
    train = ["train", "--device", "cuda", "--activation", "silu", "--epochs", "2", "--json"]
    runs = {
        name: json.loads(run(wick, *train, *flags, "--out", scratch / name))
        for name, flags in {
            "replayed": ["--no-tf32"],
            "eager": ["--no-tf32", "--eager"],
            "tf32": [],
        }.items()
    }
    replayed, eager = (scratch / name / "model.safetensors" for name in ("replayed", "eager"))
    require(replayed.read_bytes() == eager.read_bytes(), f"replay and eager differ: {runs}")

    on_cpu = json.loads(run(wick, "eval", "--weights", replayed, "--device", "cpu", "--json"))
    difference = abs(on_cpu["loss"] - runs["replayed"]["test_loss"])
    require(difference < 1e-3, f"the CPU scores the same weights differently: {on_cpu}, {runs}")

    for name, result in runs.items():
        del result["out"]
        learned = result["status"] == "done" and result["train_loss"] < 1.2
        require(learned, f"the {name} run should reach a training loss below 1.2: {result}")
    return {**runs, "scored_on_cpu": on_cpu}


def write_stripes(folder: Path, side: int, count: int) -> Path:
    """Noisy grey images in IDX files. Of ten bands across each, the one of its class is bright."""
    noise = random.Random(0)
    folder.mkdir()
    for split, size in (("train", count), ("t10k", count // 4)):
        labels = bytes(noise.randrange(10) for _ in range(size))
        pixels = bytes(
            byte // 2 + (127 if row * 10 // side == label else 0)
            for label in labels
            for row in range(side)
            for byte in noise.randbytes(side)
        )
        sizes = [number.to_bytes(4, "big") for number in (size, side, side)]
        (folder / f"{split}-images-idx3-ubyte").write_bytes(b"\0\0\10\3" + b"".join(sizes) + pixels)
        (folder / f"{split}-labels-idx1-ubyte").write_bytes(b"\0\0\10\1" + sizes[0] + labels)
    return folder


def train_three_ways(
    wick: Path, folder: Path, model: str, data: Path, flags: list[str]
) -> Findings:
    """The result of a run, which must be the same without replay, and scored alike by the CPU."""
    train = [wick, "train", "--device", "cuda", "--no-tf32", "--json", "--data", data, *flags]
    replayed, eager = (folder / f"{model}-{mode}/model.safetensors" for mode in ("a", "b"))
    result = json.loads(run(*train, "--model", model, "--out", replayed.parent))
    run(*train, "--model", model, "--out", eager.parent, "--eager")
    require(replayed.read_bytes() == eager.read_bytes(), f"{model}: replay and eager differ")
    on_cpu = json.loads(
        run(wick, "eval", "--weights", replayed, "--data", data, "--device", "cpu", "--json")
    )
    difference = abs(on_cpu["loss"] - result["test_loss"])
    require(difference < 1e-3, f"the CPU scores {model} differently: {on_cpu}, {result}")
    del result["out"]
    return {**result, "loss_difference": difference}


def check_families(build: Path, scratch: Path) -> Findings:
    """Each family learns an easy task, with the options of a modern recipe."""
    wick = build / "wick"
    stripes = write_stripes(scratch / "stripes", 32, 2000)
    flags = ["--epochs", "4", "--optimizer", "adamw", "--lr", "0.001", "--warmup", "1"]
    flags += ["--no-augment", "--label-smoothing", "0.1", "--clip-grad", "1", "--cutout", "8"]
    findings = {}
    for model in FAMILIES:
        result = findings[model] = train_three_ways(wick, scratch, model, stripes, flags)
        require(result.get("test_accuracy", 0) > 0.5, f"{model} has not learned: {result}")

    # Knowing only how often each letter comes gives 2.7 nats a byte, and knowing the words 0.4.
    words = ["zero", "one", "two", "three", "four", "five", "six", "seven"]
    text = scratch / "words.txt"
    text.write_text(" ".join(random.Random(0).choices(words, k=40000)), encoding="utf-8")
    flags = ["--steps", "200", "--optimizer", "muon"]
    for model in LANGUAGE_MODELS:
        result = findings[model] = train_three_ways(wick, scratch, model, text, flags)
        require(result["test_loss"] < 1, f"{model} has not learned: {result}")
    return findings


def check_jobs(build: Path, scratch: Path) -> Findings:
    """Eight runs of ResNet-20 write the same weights however many share the card."""
    data = write_stripes(scratch / "stripes", 32, 12800)
    study = [build / "wick", "study", "--device", "cuda", "--data", data, "--seeds", "4"]
    study += ["--epochs", "5", "--timing-rounds", "0"]
    weights, seconds = {}, {}
    for jobs in ("2", "1", "4", "8"):  # the first also compiles the kernels
        start = time.monotonic()
        run(*study, "--jobs", jobs, "--out", scratch / jobs)
        seconds[jobs] = round(time.monotonic() - start, 2)
        files = (scratch / jobs).glob("*/model.safetensors")
        weights[jobs] = {file.parent.name: file.read_bytes() for file in files}
    require(len(weights["1"]) == 8, f"the study wrote {len(weights['1'])} models, not 8")
    for jobs, written in weights.items():
        require(written == weights["1"], f"--jobs {jobs} and --jobs 1 differ")
    return {"seconds_by_jobs": seconds}


def check_timings(build: Path, _: Path) -> Findings:
    """Beside PyTorch's best in the same precision. These are recorded, not judged."""
    cases = {
        model: ["--activation", "silu", "--image-size", side, "--batch-size", batch]
        for model, (side, batch) in FAMILIES.items()
    }
    for model, (activation, batch) in LANGUAGE_MODELS.items():
        cases[model] = ["--activation", activation, "--batch-size", batch]
    findings = {}
    for model, sizes in cases.items():
        for precision, flags in {"tf32": [], "exact": ["--no-tf32"]}.items():
            case = ["--model", model, *sizes, *flags]
            bench = ["bench", "--device", "cuda", "--steps", 200, "--json"]
            wick = json.loads(run(build / "wick", *bench, *case))["ms_per_step"]
            torch = json.loads(run(sys.executable, ROOT / "tests/cuda/torch_best.py", *case))
            ratio = min(torch["ms_per_step"].values()) / wick
            print(f"\n  {model}, {precision}: {wick:.2f} ms, {ratio:.2f}× as fast", end=" ")
            findings[f"{model}, {precision}"] = {"wick_ms": wick, "torch": torch, "ratio": ratio}
    return findings


CHECKS: dict[str, Callable[[Path, Path], Findings]] = {
    "tests": check_tests,
    "auto": check_auto,
    "gradients": check_gradients,
    "sanitizer": check_sanitizer,
    "training": check_training,
    "families": check_families,
    "jobs": check_jobs,
    "timings": check_timings,
}


def attempt(name: str, build: Path) -> Findings:
    print(f"{name}: ", end="", flush=True)
    start = time.monotonic()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            findings = {"status": "passed", **CHECKS[name](build, Path(scratch))}
    except CheckError as error:
        findings = {"status": "failed", "error": str(error)}
    except MissingError as error:
        findings = {"status": "not run", "error": str(error)}
    findings["seconds"] = round(time.monotonic() - start, 1)
    print(f"{findings['status']} in {findings['seconds']} s", flush=True)
    if "error" in findings:
        print(findings["error"], file=sys.stderr)
    return findings


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the build folder")
    parser.add_argument("--out", type=Path, default=Path("gpu-results.json"), help="the results")
    parser.add_argument("--only", nargs="+", choices=list(CHECKS), default=list(CHECKS))
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    os.environ["WICK_KERNEL_CACHE"] = str(build / "tests/cuda/kernels")

    checks: Findings = {name: {"status": "not run"} for name in CHECKS}
    try:
        results = {
            "format_version": 1,
            "card": run(build / "tests/cuda/with_gpu"),
            "wick": run(build / "wick", "--version"),
            "date": time.strftime("%Y-%m-%d"),
            "checks": checks,
        }
        print(results["card"])
        arguments.out.open("a").close()  # so that a bad path costs no waiting
    except (CheckError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2

    for name in arguments.only:
        checks[name] = attempt(name, build)
        arguments.out.write_text(json.dumps(results, indent=2) + "\n", encoding="utf-8")
    print(f"The results are in {arguments.out}")
    return int(any(check["status"] == "failed" for check in checks.values()))


if __name__ == "__main__":
    sys.exit(main())
