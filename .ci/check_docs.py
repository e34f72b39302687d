"""Checks the code and links in the docs, given the wick program and then the project's files.

A C++ or CMake block must quote a file that the build or the tests compile. A wick command must use
only flags that the command has. A relative link must lead to a file, and to a heading if it
names one.
"""

import functools
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCES = {"cpp": (".cpp", ".hpp", ".cuh"), "cmake": ("CMakeLists.txt", ".cmake")}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def squeezed(code: str) -> str:
    """Without white space, so that indentation and line breaks may differ."""
    return "".join(code.split())


@functools.cache
def known_flags(wick: str, *command: str) -> set[str]:
    usage = subprocess.run([wick, *command, "--help"], capture_output=True, text=True, check=True)
    is_command = f"Usage: {' '.join(['wick', *command])} " in usage.stdout
    return set(re.findall(r"--[a-z0-9-]+", usage.stdout)) if is_command else set()


def command_faults(wick: str, shell: str) -> Iterator[str]:
    """A command may follow a prompt or a launcher, and ends at a pipe or a comment."""
    shell = re.sub(r"(^| )#.*", "", shell.replace("\\\n", " "), flags=re.MULTILINE)
    pattern = r"(?:^|[ /])wick ((?:data )?[a-z]+)([^|&;\n]*)"
    for command, arguments in re.findall(pattern, shell, re.MULTILINE):
        flags = known_flags(wick, *command.split())
        if not flags:
            yield f"there is no wick {command}"
        for flag in set(re.findall(r" (--[a-z0-9-]+)", arguments)) - flags:
            yield f"wick {command} has no {flag}"


def bare_commands(text: str) -> str:
    """Outside a shell block, wick is a command only at the start of a line."""
    return "\n".join(re.findall(r"^(?:\$ )?(?:build/)?wick (?:.*\\\n)*.*", text, re.MULTILINE))


def anchors(page: Path) -> set[str]:
    prose = FENCED.sub("", page.read_text(encoding="utf-8"))
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def page_faults(wick: str, page: Path, sources: dict[str, list[str]]) -> Iterator[str]:
    text = page.read_text(encoding="utf-8")
    for language, block in FENCED.findall(text):
        if language in sources:
            for passage in block.split("\n\n"):
                if not any(squeezed(passage) in source for source in sources[language]):
                    yield f"no source file has this code:\n{passage}"
        else:
            yield from command_faults(wick, block if language == "sh" else bare_commands(block))

    prose = FENCED.sub("", text)
    yield from command_faults(wick, bare_commands("\n".join(re.findall("`([^`]*)`", prose))))
    for file, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", re.sub("`.*?`", "", prose)):
        target = page.parent / file if file else page
        if not target.exists():
            yield f"the link to {file} is broken"
        elif anchor and target.suffix == ".md" and anchor not in anchors(target):
            yield f"{target.name} has no heading #{anchor}"


def main(wick: str, files: list[str]) -> int:
    sources = {
        language: [squeezed(Path(f).read_text(encoding="utf-8")) for f in files if f.endswith(ends)]
        for language, ends in SOURCES.items()
    }
    pages = [Path(file) for file in files if file.endswith(".md")]
    faults = [f"{page}: {fault}" for page in pages for fault in page_faults(wick, page, sources)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
