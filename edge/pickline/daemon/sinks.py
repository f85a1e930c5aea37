"""All that listens to a line and moves nothing: the journal, the feed, the console and the watch on shares."""

import logging
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from pickline.belt.window import Window
from pickline.config.schema import Config
from pickline.console.collector import PictureCollector
from pickline.console.host import Host
from pickline.console.messages import ConsoleSetup
from pickline.daemon.line import Reviewer
from pickline.events.bus import Event, Listener
from pickline.events.requests import Request
from pickline.events.share_monitor import ShareMonitor
from pickline.journal.journal import Journal

log = logging.getLogger(__name__)

MOST_REQUESTS = 64


class EventSinks:
    """The journal, the MQTT feed, the watch on shares and the console of a line. They close with `stack`."""

    def __init__(self, stack: ExitStack, config: Config) -> None:
        self._stack = stack
        self._config = config
        self.requests: deque[Request] = deque(maxlen=MOST_REQUESTS)
        self.listeners: list[Listener] = []
        self.checks: dict[str, Callable[[], str | None]] = {}
        self.journal: Journal | None = None
        self.console: Host | None = None
        self.reviewer: Reviewer | None = None
        self._watch_shares()
        if config.state_dir:
            self._open_journal(Path(config.state_dir))
        if config.feed_url:
            self._open_feed(config.feed_url)

    def open_console(self, window: Window, file: Path | None, live: bool) -> None:
        """Serves the console and keeps pictures for it, if the config allows. `file` is the config's."""
        config = self._config
        if not (config.state_dir and config.console.enabled):
            return
        host = Host(ConsoleSetup(config, file, window.picture_size), self.requests.append, self._record, live)
        self.console = self._stack.enter_context(closing(host))
        self.listeners.append(host)
        collector = PictureCollector(config.state_dir, config.console, window, patient=not live)
        self._stack.callback(collector.close)
        self.reviewer = collector.add
        self.checks["pictures"] = lambda: collector.problem
        self.checks["review"] = lambda: collector.review_problem
        log.info("The console is at %s", host.url)

    def _watch_shares(self) -> None:
        materials = self._config.materials
        limits = {name: each.max_share for name, each in materials.items() if each.max_share is not None}
        if limits:
            shares = ShareMonitor(limits)
            self.listeners.append(shares)
            self.checks["shares"] = lambda: shares.problem

    def _open_journal(self, folder: Path) -> None:
        journal = Journal(folder, self._config.journal.max_mb)
        self.journal = self._stack.enter_context(closing(journal))
        self.checks["journal"] = lambda: journal.problem

    def _open_feed(self, url: str) -> None:
        from pickline.events.feed import Feed

        feed = Feed(url, self._config.name, self._config.feed.allow, self.requests.append, self._record)
        self.listeners.append(self._stack.enter_context(closing(feed)))
        self.checks["feed"] = lambda: feed.problem

    def _record(self, mark: Event) -> None:
        """The mark of a load concerns only the journal, so it does not wait for the main loop."""
        if self.journal is None:
            log.warning("Ignored the mark of a load, as this line keeps no journal. Set state_dir in its config.")
            return
        try:
            self.journal(mark)
        except OSError as error:
            log.warning("The mark of a load was lost: %s.", error)
