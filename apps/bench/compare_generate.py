"""Times `wick generate` and the transformers library in turns, on a GPT-2 from Hugging Face."""

import argparse
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from transformers import AutoModelForCausalLM, AutoTokenizer

PROMPT = "The activation function"
FEW, MANY = 8, 208


def tokens_per_second(generate: Callable[[int], object]) -> float:
    """From the difference between a long text and a short one, which leaves out the start."""
    seconds = []
    for count in (FEW, MANY):
        start = time.perf_counter()
        generate(count)
        seconds.append(time.perf_counter() - start)
    return (MANY - FEW) / (seconds[1] - seconds[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wick", type=Path, default=Path(__file__).parents[2] / "build/wick")
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--rounds", type=int, default=5)
    flags = parser.parse_args()
    network = AutoModelForCausalLM.from_pretrained(flags.model)
    prompt = AutoTokenizer.from_pretrained(flags.model)(PROMPT, return_tensors="pt")
    command = [flags.wick, "generate", PROMPT, "--weights", f"hf:{flags.model}", "--device", "cpu"]

    def wick(count: int, *options: str) -> None:
        greedy = ["--temperature", "0", "--tokens", str(count)]
        subprocess.run([*command, *greedy, *options], check=True, stdout=subprocess.DEVNULL)

    def wick_tf32(count: int) -> None:
        wick(count, "--tf32")

    def transformers(count: int) -> None:
        network.generate(**prompt, min_new_tokens=count, max_new_tokens=count, do_sample=False)

    sides: list[Callable[[int], None]] = [wick, wick_tf32, transformers]
    for side in sides:
        side(FEW)
    rounds = [[tokens_per_second(side) for side in sides] for _ in range(flags.rounds)]
    for side, rates in zip(sides, zip(*rounds, strict=True), strict=True):
        median = statistics.median(rates)
        print(f"{side.__name__}: {median:.1f} tokens/s ({min(rates):.1f}–{max(rates):.1f})")


if __name__ == "__main__":
    main()
