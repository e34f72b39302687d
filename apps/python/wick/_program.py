"""Runs the compiled program, shows its progress, and turns its errors into exceptions."""

import codecs
import contextlib
import errno
import fcntl
import functools
import os
import pty
import re
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import termios
import tty
from collections.abc import Iterator
from pathlib import Path

AVX512 = {"avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"}  # as in x86-64-v4
ERROR = "error: "
ERASE_LINE = "\r\x1b[K"


@functools.cache
def path() -> str:
    """A wheel for any machine has two builds of the program. One for this machine has one."""
    folder = Path(__file__).parent / "bin"
    if (folder / "wick-avx512").exists():
        flags = set(Path("/proc/cpuinfo").read_text().split())
        if "avx2" not in flags:
            raise RuntimeError("this wheel needs AVX2. Install wick from its source instead")
        if flags >= AVX512:
            return str(folder / "wick-avx512")
    return str(folder / "wick")


def output_of(*words: str) -> str:
    """For a quick command, whose notes nobody needs."""
    done = subprocess.run([path(), *words], capture_output=True, encoding="utf-8", errors="replace")
    _raise_for(done.returncode, done.stderr)
    return done.stdout


def run(words: list[str]) -> str:
    """Returns the standard output. Standard error goes to sys.stderr, which a notebook shows."""
    # The program draws its bar only on a terminal.
    has_bar = sys.stderr.isatty() or "ipykernel" in sys.modules
    ours, its = pty.openpty() if has_bar else os.pipe()
    if has_bar:
        tty.setraw(its)
        columns, lines = shutil.get_terminal_size()
        fcntl.ioctl(its, termios.TIOCSWINSZ, struct.pack("4H", lines, columns, 0, 0))
    with tempfile.TemporaryFile() as output, contextlib.ExitStack() as ending:
        ending.callback(os.close, ours)
        try:
            process = ending.enter_context(
                subprocess.Popen(["wick", *words], executable=path(), stdout=output, stderr=its)
            )
        finally:
            os.close(its)
        ending.callback(process.kill)  # does nothing once the process has ended
        try:
            error = _relay(ours)
            status = process.wait()
        except KeyboardInterrupt:
            # It may have had the Ctrl-C itself, and a second would not let it finish its step.
            process.terminate()
            _relay(ours)
            process.wait()
            raise
        _raise_for(status, error)
        output.seek(0)
        return os.fsdecode(output.read())


def _pieces(descriptor: int) -> Iterator[str]:
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    try:
        while piece := os.read(descriptor, 1 << 16):
            yield decoder.decode(piece)
    except OSError as error:
        if error.errno != errno.EIO:  # which is how a terminal ends
            raise


def _relay(descriptor: int) -> str:
    """Shows everything up to an error, and returns the error."""
    pieces = _pieces(descriptor)
    line = ""
    for piece in pieces:
        for part in re.split(f"({re.escape(ERASE_LINE)}|\n)", piece):
            if not line and part.startswith(ERROR):
                return piece[piece.index(part) :] + "".join(pieces)
            # A notebook goes back to the line's start, but cannot erase.
            sys.stderr.write(f"\r{' ' * len(line)}\r" if part == ERASE_LINE else part)
            line = "" if part in (ERASE_LINE, "\n") else line + part
        sys.stderr.flush()
    return ""


def _raise_for(status: int, said: str) -> None:
    message = said.partition(ERROR)[2].replace("\n" + " " * len(ERROR), "\n").rstrip()
    if status == -signal.SIGINT:
        raise KeyboardInterrupt
    if status < 0:
        raise RuntimeError(f"wick was ended by a signal: {signal.strsignal(-status)}")
    if status != 0:
        kind = ValueError if status == 2 else RuntimeError
        raise kind(message or f"wick ended with status {status}. {said}".rstrip())
