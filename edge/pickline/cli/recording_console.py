"""The console of a recording, which stays up when the recording has ended."""

import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pickline.config.effective import EXAMPLES_FILE, effective_config, examples_file
from pickline.config.schema import Config
from pickline.daemon.daemon import Daemon
from pickline.events.status import Status

log = logging.getLogger(__name__)


def started_by_hand() -> bool:
    """Whether a person has typed this command at a terminal, and so can end it."""
    if not (sys.stdin and sys.stdin.isatty()):
        return False
    try:
        # A script's commands inherit its terminal, but only a shell's own command leads the foreground job.
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpid()
    except OSError:
        return True


@contextmanager
def with_a_state_folder(line: Config, file: Path) -> Iterator[Config]:
    """A recording must not count in the line's own journal, so it gets a folder that goes when it does.

    What is taught from it stays, in the line's own file of examples.
    """
    if line.state_dir:
        yield line
        return
    with tempfile.TemporaryDirectory(prefix="pickline-") as folder:
        own_examples = examples_file(effective_config(file, line.camera.source))
        Path(folder, EXAMPLES_FILE).symlink_to(own_examples)
        yield line.model_copy(update={"state_dir": folder})


def keep_console_up(daemon: Daemon, status: Status) -> None:
    """Returns when the daemon is told to stop."""
    if daemon.console is None or daemon.stopping.is_set():
        return
    daemon.events.release()
    log.info("The recording has ended. Its console stays up at %s until you press Ctrl-C.", daemon.console.url)
    daemon.console.stay_up(status, daemon.stopping)
