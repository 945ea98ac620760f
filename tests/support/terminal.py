"""Answering a command's prompts."""

import contextlib
import os
import pty
import subprocess
import termios

from support.processes import wait_until

IN_THE_OPEN = ("Type its name", "[y/N]")


def converse(command, *dialogue):
    """Runs a command on a terminal, answers each prompt, and returns its exit code and all that showed."""
    ours, theirs = pty.openpty()
    words = ["setsid", "--ctty", "--wait", *map(str, command)]
    with subprocess.Popen(words, stdin=theirs, stdout=theirs, stderr=theirs) as process, open(ours, "r+b", 0) as tty:
        os.close(theirs)
        shown = b""
        for prompt, answer in dialogue:
            start = len(shown)
            while prompt.encode() not in shown[start:]:
                shown += tty.read(4096)
            if prompt not in IN_THE_OPEN:  # OpenSSL prompts first and switches the echo off after
                wait_until(lambda: not termios.tcgetattr(tty)[3] & termios.ECHO, "the echo to be off")
            tty.write(f"{answer}\n".encode())
        with contextlib.suppress(OSError):  # EIO: the command has closed the terminal
            while more := tty.read(4096):
                shown += more
    return process.returncode, shown.decode()
