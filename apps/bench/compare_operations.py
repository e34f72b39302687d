"""Times general operations and the examples' training steps, in wick and in PyTorch.

    cmake --build build --target time_operations
    python apps/bench/compare_operations.py build/apps/time_operations

Each runs on one thread and is timed by its process's CPU time. They take turns, so that a busy
machine slows both alike. A row gives the medians over the rounds.
"""

import argparse
import math
import statistics
import subprocess
import time
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch_bench import keep_heap
from torch_examples import Autoencoder, Classifier, Transformer

Case = Callable[[], object]
SECONDS_A_TURN = 0.05


def training_step(net: torch.nn.Module, *batch: torch.Tensor) -> Case:
    net.to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(net.parameters(), fused=True)

    def step() -> None:
        optimizer.zero_grad()
        net(*batch).backward()
        optimizer.step()

    return step


def torch_cases() -> dict[str, Case]:
    """The same as in operations/time_operations.cpp."""
    x, labels = torch.randn(1024, 1000), torch.randint(1000, (1024,))
    logits = x.clone().requires_grad_()
    maps = torch.randn(32, 32, 32, 64).permute(0, 3, 1, 2)
    scale, heads = torch.randn(1000), torch.randn(32, 6, 64, 32)
    images = torch.rand(128, 28, 28, 1)
    return {
        "sum": x.sum,
        "sum_axis_0": lambda: x.sum(0),
        "sum_axis_1": lambda: x.sum(1),
        "softmax": lambda: x.softmax(-1),
        "pow_2": lambda: x.pow(2),
        "cross_entropy": lambda: F.cross_entropy(x, labels),
        "cross_entropy_and_backward": lambda: torch.autograd.grad(
            F.cross_entropy(logits, labels), logits
        ),
        "max_pool2d": lambda: F.max_pool2d(maps, 2),
        "avg_pool2d": lambda: F.avg_pool2d(maps, 2),
        "randn": lambda: torch.randn_like(x),
        "layer_norm": lambda: F.layer_norm(x, (1000,), scale, scale),
        "dropout": lambda: F.dropout(x, 0.1),
        "attention": lambda: F.scaled_dot_product_attention(heads, heads, heads),
        "classifier": training_step(Classifier(), images, torch.randint(10, (128,))),
        "autoencoder": training_step(Autoencoder(), images),
        "transformer": training_step(Transformer(), torch.randint(256, (32, 65))),
    }


def time_torch(case: Case, count: int) -> float:
    start = time.process_time()
    for _ in range(count):
        case()
    return (time.process_time() - start) / count


def time_wick(program: subprocess.Popen[str], name: str, count: int) -> float:
    assert program.stdin and program.stdout
    print(name, count, file=program.stdin, flush=True)
    return float(program.stdout.readline())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the built time_operations")
    parser.add_argument("--rounds", type=int, default=9)
    flags = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # as wick's kernels do
    keep_heap()

    print(f"{'':28}{'wick ms':>9}{'PyTorch ms':>12}{'ratio':>7}")
    pipe = subprocess.PIPE
    with subprocess.Popen([flags.program], stdin=pipe, stdout=pipe, text=True) as program:
        for name, case in torch_cases().items():
            time_torch(case, 2)  # to warm up
            count = math.ceil(SECONDS_A_TURN / time_wick(program, name, 2))
            rounds = [
                (time_wick(program, name, count), time_torch(case, count))
                for _ in range(flags.rounds)
            ]
            ours, theirs = (1e3 * statistics.median(each) for each in zip(*rounds, strict=True))
            ratio = statistics.median(a / b for a, b in rounds)
            print(f"{name:28}{ours:9.2f}{theirs:12.2f}{ratio:7.2f}", flush=True)


if __name__ == "__main__":
    main()
