"""The gate as a service, over HTTP and MQTT."""

import logging
from contextlib import ExitStack, closing
from pathlib import Path

from pickline.config.listening import url_of
from pickline.console.site import server_for
from pickline.gate.api import gate_app
from pickline.gate.config import GateConfig
from pickline.gate.journal import GateJournal
from pickline.gate.tickets import Tickets
from pickline.gate.topics import GateTopics

log = logging.getLogger(__name__)

USUAL_PORT = 8091


def serve(config: GateConfig) -> None:
    """Until SIGINT or SIGTERM."""
    with ExitStack() as stack:
        journal = stack.enter_context(closing(GateJournal(Path(str(config.state_dir)))))
        tickets = Tickets(config, journal)
        # A weighbridge is set up for one port, so no other will do.
        listener = stack.enter_context(config.console.listen(USUAL_PORT, or_any=False))
        topics = None
        if config.broker:
            topics = stack.enter_context(closing(GateTopics(config.broker, config.name, tickets)))
        app = gate_app(config, tickets, topics)
        log.info("%s is ready at %s, and judges by %s", config.name, url_of(listener), tickets.judge.method)
        server_for(app).run([listener])
