"""Times wick and PyTorch in turns, and prints how many times as fast wick is.

Run it on an idle machine, with a Python that has PyTorch:

    python apps/bench/compare.py
    python apps/bench/compare.py --models resnet20 --activations relu silu --tasks train eval
    python apps/bench/compare.py --models vit4x64 --modes eager channels-last compile
    python apps/bench/compare.py --models resnet20 --tasks eval --modes onnxruntime --batch-size 1
"""

import argparse
import contextlib
import json
import math
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any, Self

HERE = Path(__file__).resolve().parent
FLOAT32_MODES = ["eager", "channels-last", "compile", "onnxruntime"]
MODES = [*FLOAT32_MODES, "bf16"]
WICKS = {"wick": ["--no-tf32"], "wick --tf32": ["--tf32"]}
# The default models, with batches small enough for a sitting of a few minutes on two cores.
BATCH_SIZES = {
    "resnet20": 128,
    "wrn16-4": 64,
    "resnet18": 64,
    "resnet18-imagenet": 16,
    "resnet50-imagenet": 8,
    "mobilenetv2": 128,
    "airbench64": 500,
    "vit6x192": 64,
    "vit4x64": 128,
    "vit4x64-glu": 128,
    "mlp4x512": 128,
    "gpt4x128": 24,
    "llama4x128": 24,
}
# So that both sides' rounds last about as long, and meet the same share of a machine's slow spells.
WICK_STEPS_PER_STEP = 2

Measurement = dict[str, Any]


def usual_activation(model: str) -> str:
    if model.startswith("llama"):
        return "swiglu"
    if model.startswith(("vit", "gpt", "airbench")):
        return "silu" if model.endswith("-glu") else "gelu"
    return "relu6" if model.startswith("mobilenet") else "relu"


def time_wick(wick: Path, case: list[str], steps: int) -> Measurement:
    command = [str(wick), "bench", "--json", *case, "--steps", str(steps)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"error: {' '.join(command)} failed:\n{done.stderr}")
    measurement: Measurement = json.loads(done.stdout)
    return measurement


class Torch:
    """PyTorch in one mode. Its process waits between rounds, so it warms up and compiles once."""

    def __init__(self, mode: str, case: list[str]) -> None:
        self.command = [sys.executable, str(HERE / "torch_bench.py"), "--mode", mode, *case]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(self.command, stdin=pipe, stdout=pipe, text=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()

    def time(self, steps: int) -> Measurement:
        assert self.process.stdin and self.process.stdout
        print(steps, file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        if not line:
            sys.exit(f"error: {' '.join(self.command)} failed")
        measurement: Measurement = json.loads(line)
        return measurement


def compare(case: list[str], batch: int, flags: argparse.Namespace) -> dict[str, Measurement]:
    """Each side's median round, and the rates of all its rounds."""
    with contextlib.ExitStack() as stack:
        torches, steps = {}, {}
        for mode in flags.modes:
            torches[mode] = stack.enter_context(Torch(mode, case))
            steps[mode] = math.ceil(1e3 * flags.seconds / torches[mode].time(1)["ms_per_step"])
        wick_steps = WICK_STEPS_PER_STEP * max(steps.values())
        rounds = [
            {side: time_wick(flags.wick, case + own, wick_steps) for side, own in WICKS.items()}
            | {mode: torch.time(steps[mode]) for mode, torch in torches.items()}
            for _ in range(flags.rounds)
        ]
    rates = {side: [1e3 * batch / r[side]["ms_per_step"] for r in rounds] for side in rounds[0]}
    return {
        side: rounds[-1][side] | {"rate": statistics.median(each), "rounds": each}
        for side, each in rates.items()
    }


def print_row(cells: list[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def describe(side: Measurement) -> str:
    rates = side["rate"], min(side["rounds"]), max(side["rounds"])
    return "{} ({}–{})".format(*(f"{rate:,.{1 if rate < 100 else 0}f}" for rate in rates))


def time_case(task: str, model: str, activation: str, flags: argparse.Namespace) -> Measurement:
    """Prints one row of the table."""
    is_imagenet = model.endswith("-imagenet")
    batch = flags.batch_size or BATCH_SIZES.get(model, 16 if is_imagenet else 128)
    case = ["--model", model, "--activation", activation, "--device", flags.device]
    case += ["--batch-size", str(batch)] + (["--image-size", "224"] if is_imagenet else [])
    case += ["--threads", str(flags.threads)] if flags.threads else []
    sides = compare([*case, "--eval"] if task == "eval" else case, batch, flags)
    rivals = [sides[mode] for mode in FLOAT32_MODES if mode in sides]
    best = max(rivals, key=lambda side: side["rate"])
    ratios = [sides[side]["rate"] / best["rate"] for side in WICKS]
    memory = [f"{side['peak_memory_mib']:,.0f}" for side in (sides["wick"], best)]
    rates = [describe(side) for side in sides.values()]
    print_row(
        [task, model, activation, str(batch), *(f"{r:.2f}×" for r in ratios), *rates, *memory]
    )
    names = {"task": task, "model": model, "activation": activation, "batch_size": batch}
    return names | {"ratio": ratios[0], "tf32_ratio": ratios[1]} | sides


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--wick", type=Path, default=HERE.parents[1] / "build/wick")
    parser.add_argument("--models", nargs="+", default=list(BATCH_SIZES), help="(every family)")
    parser.add_argument("--activations", nargs="+", help="(each model's usual one)")
    parser.add_argument("--tasks", nargs="+", default=["train"], choices=["train", "eval"])
    parser.add_argument(
        "--modes", nargs="+", default=["channels-last"], choices=MODES, help="the peer's"
    )
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--threads", type=int, help="(every core)")
    parser.add_argument("--batch-size", type=int, help="(one that suits the model)")
    parser.add_argument("--seconds", type=float, default=1, help="a side's least in a round (1)")
    parser.add_argument("--rounds", type=int, default=3, help="(3)")
    parser.add_argument("--json", type=Path, help="also write the measurements to this file")
    flags = parser.parse_args()
    if not set(flags.modes) & set(FLOAT32_MODES):
        parser.error("--modes needs a float32 mode, which the ratio is taken to")
    if "onnxruntime" in flags.modes and "train" in flags.tasks:
        parser.error("ONNX Runtime does not train. Add --tasks eval")
    if flags.rounds < 1 or flags.seconds <= 0:
        parser.error("--rounds and --seconds must be positive")
    if not flags.wick.is_file():
        parser.error(f"{flags.wick} is missing. Build it with: ./run build")
    return flags


def main() -> None:
    flags = parse_flags()
    print("Images or passages a second. Ratios are to the peer's best float32 mode.\n")
    rates = ["Ratio", "With --tf32", *WICKS, *flags.modes]
    print_row(["Task", "Model", "Activation", "Batch", *rates, "wick's MiB", "The peer's MiB"])
    print_row(["---"] * 3 + ["--:"] * (3 + len(rates)))
    results = []
    for task in flags.tasks:
        for model in flags.models:
            for activation in flags.activations or [usual_activation(model)]:
                results.append(time_case(task, model, activation, flags))
                if flags.json:
                    flags.json.write_text(json.dumps(results, indent=2) + "\n", encoding="utf-8")
    print(f"\n{results[0]['wick']['hardware']}; PyTorch {results[0][flags.modes[0]]['version']}")


if __name__ == "__main__":
    main()
