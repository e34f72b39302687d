"""Times wick and PyTorch in turns, and prints how many times as fast wick is.

Run it on an idle machine, with a Python that has PyTorch:

    python apps/bench/compare.py --activations relu silu
"""

import argparse
import itertools
import json
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
FLOAT32_MODES = ["eager", "channels-last"]
MODES = [*FLOAT32_MODES, "compile", "bf16"]
# So that both sides' rounds last about as long, and meet the same share of a machine's slow spells.
WICK_STEPS_PER_STEP = 3

Measurement = dict[str, Any]


def measure(side: str, case: list[str], steps: int, wick: Path) -> Measurement:
    """Each side has a process of its own, so that neither warms or crowds the other."""
    if side == "wick":
        command = [str(wick), "bench", "--json"]
        steps *= WICK_STEPS_PER_STEP
    else:
        command = [sys.executable, str(HERE / "torch_bench.py"), "--mode", side]
    command += [*case, "--steps", str(steps)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"error: {' '.join(command)} failed:\n{done.stderr}")
    measurement: Measurement = json.loads(done.stdout)
    return measurement


def compare(case: list[str], flags: argparse.Namespace) -> dict[str, Measurement]:
    """Each side's median round, and the rates of all its rounds."""
    sides = ["wick", *flags.modes]
    rounds = [
        {side: measure(side, case, flags.steps, flags.wick) for side in sides}
        for _ in range(flags.rounds)
    ]
    rates = {side: [r[side]["images_per_second"] for r in rounds] for side in sides}
    return {
        side: rounds[-1][side] | {"images_per_second": statistics.median(each), "rounds": each}
        for side, each in rates.items()
    }


def print_row(cells: list[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--wick", type=Path, default=HERE.parents[1] / "build/wick")
    parser.add_argument("--models", nargs="+", default=["resnet20"])
    parser.add_argument("--activations", nargs="+", default=["relu", "silu"])
    parser.add_argument("--tasks", nargs="+", default=["train", "eval"], choices=["train", "eval"])
    parser.add_argument("--modes", nargs="+", default=MODES, choices=MODES, help="PyTorch's")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--batch-size", type=int, default=128)
    parser.add_argument(
        "--steps", type=int, help="PyTorch's, in a round (15 on a CPU, 200 on a GPU)"
    )
    parser.add_argument("--rounds", type=int, help="(3 on a CPU, 1 on a GPU)")
    parser.add_argument("--json", type=Path, help="also write the measurements to this file")
    flags = parser.parse_args()
    if not set(flags.modes) & set(FLOAT32_MODES):
        parser.error("--modes needs eager or channels-last, which the ratio is taken to")
    if not flags.wick.is_file():
        parser.error(f"{flags.wick} is missing. Build it with: ./run build")
    flags.steps = flags.steps or (15 if flags.device == "cpu" else 200)
    flags.rounds = flags.rounds or (3 if flags.device == "cpu" else 1)
    return flags


def main() -> None:
    flags = parse_flags()
    print("Images a second. The ratio is wick's to the better of eager and channels-last.\n")
    print_row(["Task", "Model", "Activation", "Ratio", "wick", *flags.modes])
    print_row(["---"] * 3 + ["--:"] * (2 + len(flags.modes)))
    results = []
    for task, model, activation in itertools.product(flags.tasks, flags.models, flags.activations):
        case = ["--model", model, "--activation", activation, "--device", flags.device]
        case += ["--batch-size", str(flags.batch_size)]
        sides = compare([*case, "--eval"] if task == "eval" else case, flags)
        rates = {side: measurement["images_per_second"] for side, measurement in sides.items()}
        ratio = rates["wick"] / max(rates[mode] for mode in FLOAT32_MODES if mode in rates)
        print_row(
            [task, model, activation, f"{ratio:.2f}×", *(f"{r:,.0f}" for r in rates.values())]
        )
        results.append(
            {"task": task, "model": model, "activation": activation, "ratio": ratio, **sides}
        )
        if flags.json:
            flags.json.write_text(json.dumps(results, indent=2) + "\n", encoding="utf-8")
    print(f"\n{sides['wick']['hardware']}; PyTorch {sides[flags.modes[0]]['version']}")


if __name__ == "__main__":
    main()
