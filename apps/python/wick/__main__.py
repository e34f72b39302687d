"""The wick command: the compiled program, once what only Python can read has been converted."""

import os
import signal
import sys
import warnings

from wick import _activations, _data, _program, _weights
from wick._options import ACTIVATION_FLAGS, WEIGHTS_FLAGS

CONVERSIONS = {
    **dict.fromkeys(ACTIVATION_FLAGS, _activations.from_text),
    **dict.fromkeys(WEIGHTS_FLAGS, _weights.from_path),
    "--data": _data.from_path,
}
# What these commands take without a flag.
ARGUMENTS = {"formula": "--activation", "data": "--data"}
# In these a flag takes a list. In the others, a second word is a picture or a prompt.
WITH_LISTS = ("study", "search", "report")


def converted(words: list[str]) -> list[str]:
    command, flag = words[0] if words else "", ""
    start = 2 if command == "data" else 1
    if words[:2] == ["data", "get"] or {"-h", "--help"} & set(words):
        return words
    result = words[:start]
    for word in words[start:]:
        prefix = ""
        if word.startswith("--"):
            flag, equals, value = word.partition("=")
            if not equals:
                result.append(word)
                continue
            prefix, word = flag + equals, value
        convert = CONVERSIONS.get(ARGUMENTS.get(command, flag), str)
        result.append(prefix + convert(word))
        flag = flag if command in WITH_LISTS else ""
    return result


def main() -> None:
    # Python changes these, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    try:
        os.execv(_program.path(), ["wick", *converted(sys.argv[1:])])
    except ModuleNotFoundError as error:
        sys.exit(f"{_program.ERROR}that needs another package: pip install {error.name}")
    except (ValueError, OSError, RuntimeError) as error:
        print(f"{_program.ERROR}{error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, ValueError) else 1)


if __name__ == "__main__":
    main()
