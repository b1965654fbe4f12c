"""The wheel's `fuse-graph` command, which becomes the program inside the package.

It stands outside the package, because importing that would load NumPy.
"""

import os
import signal
import sys


def main() -> None:
    # Python ignores these signals, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    # Importing pathlib would take longer than all the rest.
    program = os.path.join(os.path.dirname(__file__), "fuse_graph", "fuse-graph")  # noqa: PTH118, PTH120
    os.execv(program, [program, *sys.argv[1:]])
