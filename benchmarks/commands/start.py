"""The commands that do little but start, and a line until it is ready."""

from pathlib import Path

from benchmarks.commands.inputs import clip, plant_line
from benchmarks.commands.timing import command, until_ready
from pickline.twin.broker import free_port


def measure(folder: Path) -> None:
    video = clip(folder, (1280, 720), 1)
    line = plant_line(video)
    command("--help", "--help", runs=5)
    command("asyncapi", "asyncapi")
    for name in ("disarm", "arm", "recipe", "model", "engines"):
        command(name, name, line)
    until_ready("run, until it is ready", line, runs=3)
    line = plant_line(video, opcua={"url": f"opc.tcp://127.0.0.1:{free_port()}"})
    until_ready("run with an OPC UA server, until it is ready", line)
