"""The `unsmear` command."""

import signal
import sys

from . import _core


def main() -> None:
    # The command hears Ctrl-C itself, and removes its unfinished files.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_core.command(["unsmear", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
