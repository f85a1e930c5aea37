"""The commands, and the one place where a user's mistake becomes a message and a status."""

import logging
import os
import sys

import typer

from pickline.cli import (
    commissioning,
    data,
    device,
    examples,
    gate,
    line,
    models,
    report,
    survey,
    switches,
    teaching,
    trial,
    twin,
)
from pickline.cli.registered import ExtensibleGroup
from pickline.errors import PicklineError
from pickline_bridge.errors import LinkError

app = typer.Typer(
    cls=ExtensibleGroup,
    help="Sorts construction and demolition waste on a conveyor: camera in, pick commands out.\n\n"
    "Each command has its own --help.\n\nExample: pickline try belt.mp4",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_ON_A_LINE = (
    twin.demo,
    line.run,
    switches.arm,
    switches.disarm,
    switches.recipe,
    switches.model,
    report.report,
    line.asyncapi,
)
_ON_THE_DEVICE = (
    commissioning.calibrate,
    teaching.teach,
    device.doctor,
    device.bench,
    device.engines,
    twin.simulate,
    models.predict,
    models.evaluate,
    survey.survey,
)
app.command("try")(trial.try_video)
for command in (*_ON_A_LINE, *_ON_THE_DEVICE):
    app.command()(command)
app.add_typer(examples.examples, name="examples", cls=ExtensibleGroup)
app.add_typer(data.data, name="data", cls=ExtensibleGroup)
app.add_typer(gate.gate, name="gate", cls=ExtensibleGroup)


def main() -> None:
    # numpy's matrices here are tiny, and OpenBLAS's idle workers would spin on the network's cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
    for package in ("pickline", "pickline_bridge", "pickline_export", "pickline_train"):
        logger = logging.getLogger(package)
        logger.handlers = [handler]
        logger.propagate = False
        logger.setLevel(logging.INFO)
    try:
        app(prog_name="pickline")
    except (PicklineError, LinkError) as error:
        sys.exit(str(error))
    except OSError as error:
        if error.filename is None:
            raise
        sys.exit(f"{error.filename}: {error.strerror}. Check the path and its permissions.")
