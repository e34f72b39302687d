"""Checks that includes go one way: a file may include only its own level and those before it."""

import re
import sys
from pathlib import Path

# A path belongs to the level that holds its longest prefix.
LEVELS = [
    # What everything may use, such as errors, random numbers and shapes.
    ["core/"],
    ["core/formula"],
    ["core/kernels/"],
    [
        "core/tensor",
        "core/autograd",
        "core/graph",
        "core/backward",
        "core/observer",
        "core/registration",
    ],
    ["core/ops", "core/gradcheck", "core/state_dict"],
    ["layers/", "optim/", "data/"],
    ["models/"],
    ["apps/experiment/", "apps/document/"],
    ["apps/report/"],
    ["apps/"],
    ["tests/"],
]
# The folders of each group know nothing of each other.
SIBLINGS = [("layers/", "optim/", "data/"), ("apps/experiment/", "apps/document/")]
PRINTING = re.compile(r"\b(fmt::print|f?printf|f?puts|std::cout|std::cerr)\b")


def level(path: str) -> int:
    matches = [
        (len(p), i) for i, prefixes in enumerate(LEVELS) for p in prefixes if path.startswith(p)
    ]
    return max(matches)[1]


def allowed(file: str, header: str) -> bool:
    crosses = any(
        sum(file.startswith(folder) or header.startswith(folder) for folder in group) > 1
        for group in SIBLINGS
    )
    return level(header) <= level(file) and not crosses


def main(files: list[str]) -> int:
    faults = []
    for file in files:
        text = Path(file).read_text(encoding="utf-8")
        for name in re.findall(r"^#include <wick/(.+)>", text, re.MULTILINE):
            header = "models/wick.hpp" if name == "wick.hpp" else name
            if not allowed(file, header):
                faults.append(f"{file} may not include {header}")
        has_eigen = re.search(r"^#include <(unsupported/)?Eigen/", text, re.MULTILINE)
        if has_eigen and not file.startswith(("core/kernels/cpu/", "tests/")):
            faults.append(f"{file} may not include Eigen")
        if file.startswith("apps/experiment/") and PRINTING.search(text):
            faults.append(f"{file} may not print: it has a listener")
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
