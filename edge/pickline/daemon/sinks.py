"""All that listens to a line and moves nothing: the journal, the feed, the console and the watch on shares."""

import logging
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from pickline.config.schema import Config
from pickline.console.host import Host
from pickline.console.review import Collector, Review
from pickline.daemon.line import Reviewer
from pickline.events.bus import Listener
from pickline.events.requests import Request
from pickline.events.share_monitor import ShareMonitor
from pickline.journal.journal import Journal

log = logging.getLogger(__name__)

MOST_REQUESTS = 64


class EventSinks:
    def __init__(self, stack: ExitStack, config: Config, file: Path | None, live: bool) -> None:
        """The stack closes it."""
        self.requests: deque[Request] = deque(maxlen=MOST_REQUESTS)
        self.listeners: list[Listener] = []
        self.checks: dict[str, Callable[[], str | None]] = {}
        self.journal: Journal | None = None
        self.console: Host | None = None
        self.reviewer: Reviewer | None = None
        if limits := {name: each.max_share for name, each in config.materials.items() if each.max_share is not None}:
            self.listeners.append(shares := ShareMonitor(limits))
            self.checks["shares"] = lambda: shares.problem
        if config.feed_url:
            from pickline.events.feed import Feed

            feed = Feed(config.feed_url, config.name, config.feed.allow, self.requests.append)
            self.listeners.append(stack.enter_context(closing(feed)))
            self.checks["feed"] = lambda: feed.problem
        if config.state_dir:
            journal = self.journal = stack.enter_context(
                closing(Journal(Path(config.state_dir), config.journal.max_mb))
            )
            self.checks["journal"] = lambda: journal.problem
        if config.state_dir and live and config.console.enabled:
            self._open_console(stack, config, file, Review(config.state_dir))

    def _open_console(self, stack: ExitStack, config: Config, file: Path | None, review: Review) -> None:
        self.console = stack.enter_context(closing(Host(config, file, self.requests.append)))
        self.listeners.append(self.console)
        window_mm = config.belt.length_mm, config.belt.width_mm
        collector = Collector(review, config.console.doubt_below, config.console.review_mb, window_mm)
        self.reviewer, self.checks["review"] = stack.enter_context(closing(collector)).offer, lambda: collector.problem
        log.info("The console is at %s", self.console.url)
