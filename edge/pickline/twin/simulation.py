"""Runs the real daemon against the twin, and scores it."""

import os
import tempfile
import time
import tty
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pickline.arrays import Image
from pickline.camera.frame import Frame, Picture, Source
from pickline.camera.recording import Playback, Recording
from pickline.config.effective import effective_config
from pickline.config.pickers import ArmConfig
from pickline.config.recipes import TakeConfig
from pickline.config.schema import Config
from pickline.daemon.source import open_source
from pickline.daemon.start import start
from pickline.errors import PicklineError
from pickline.events.bus import Event, Listener
from pickline.twin.broker import embedded_broker, free_port
from pickline.twin.clip import save_clip
from pickline.twin.picker import Grasp, SimulatedPicker
from pickline.twin.scenario import Scenario
from pickline.twin.score import Report, score
from pickline.twin.truth import Truth
from pickline.vision.line_models import unprepared
from pickline_bridge.address import Address, hide_secrets
from pickline_bridge.link import PickerEnd
from pickline_bridge.mqtt import MqttPickerEnd
from pickline_bridge.serial import SerialPickerEnd

REACH_MM, CYCLE_S = 600, 0.5
FIRST_REACH_MM = 260
"""Past the end of the window."""


def recording_of(pictures: Iterable[tuple[float, Image]]) -> Recording:
    return Recording("the twin", (Frame(Picture((image,)), time_s, time.monotonic()) for time_s, image in pictures))


def reports_in(events: Iterable[Event], origin_s: float = 0) -> list[Report]:
    pieces = (event for event in events if event["event"] == "piece")
    return [
        Report(
            piece["material"],
            piece["time_s"] - origin_s,
            piece["x_mm"],
            piece["y_mm"],
            piece["grasp_mm"],
            piece["angle_deg"],
        )
        for piece in pieces
    ]


def taking_everything(config: dict[str, Any]) -> dict[str, Any]:
    """An armed line whose recipe has a bin for each material, the first being worth the most."""
    line = Config.model_validate(config)
    materials = unprepared(line)[0].materials
    recipe = {name: {"bin": number + 1, "value": len(materials) - number} for number, name in enumerate(materials)}
    return config | {"armed": True, "recipe": recipe}


def run_scored(config: Config, source: Source, truth: Truth, listeners: Sequence[Listener]) -> dict[str, Any]:
    events: list[Event] = []
    with closing(source), start(config, source, [events.append, *listeners]) as daemon:
        status = daemon.run()
    origin_s = source.origin_s or 0 if isinstance(source, Playback) else 0
    return {"score": asdict(score(truth, reports_in(events, origin_s))), "status": status}


def run_without_pickers(
    scenario: Scenario,
    config: dict[str, Any],
    pictures: Iterable[tuple[float, Image]],
    video: Path | None,
    listeners: Sequence[Listener],
) -> dict[str, Any]:
    """At full speed: on the pictures as they are drawn, or else on the video that they are saved as."""
    config = {name: value for name, value in taking_everything(config).items() if name != "armed"}
    if video is None:
        return run_scored(Config.model_validate(config), recording_of(pictures), scenario.truth, listeners)
    line = effective_config(save_clip(scenario, pictures, video, config), live=False)
    return run_scored(line, open_source(line.camera), scenario.truth, listeners)


def run_with_pickers(
    scenario: Scenario, config: dict[str, Any], links: Sequence[str], listeners: Sequence[Listener]
) -> dict[str, Any]:
    """In real time, with an arm for each link: `serial`, `mqtt` or `modbus` to a stand-in, or a broker's URL."""
    first_mm = scenario.camera.length_mm + FIRST_REACH_MM
    source: Playback | None = None

    def clock() -> float:
        return time.monotonic() - source.origin_s if source and source.origin_s else 0

    source = Playback(recording_of(scenario.pictures(first_mm + REACH_MM * len(links), clock)))
    with ExitStack() as stack:
        arms, pickers = [], []
        for number, link in enumerate(links):
            name, start_mm = f"arm{number + 1}", first_mm + number * REACH_MM
            url, end = _open_end(stack, link, config["name"], name)
            arms.append(ArmConfig(name=name, url=url, reach_mm=(start_mm, start_mm + REACH_MM), cycle_s=CYCLE_S))
            pickers.append(stack.enter_context(closing(SimulatedPicker(arms[-1], end, scenario.truth, clock))))
        # With a state folder the line has a journal and a console.
        state_dir = stack.enter_context(tempfile.TemporaryDirectory())
        line = Config.model_validate(taking_everything(config) | {"picker": arms, "state_dir": state_dir})
        result = run_scored(line, source, scenario.truth, listeners)
    return result | {"grasps": _summary([g for picker in pickers for g in picker.grasps], line, scenario.truth)}


def _open_end(stack: ExitStack, link: str, line: str, picker: str) -> tuple[str, PickerEnd]:
    if link == "modbus":
        from pickline_bridge.plc import ModbusPickerEnd

        return f"modbus://127.0.0.1:{(port := free_port())}", ModbusPickerEnd(port)
    if link != "serial":
        url = stack.enter_context(embedded_broker()) if link == "mqtt" else link
        try:
            return url, MqttPickerEnd(Address.parse(url), line, picker)
        except ValueError as error:
            raise PicklineError(
                f"--picker is {hide_secrets(link)}. Give mqtt, serial, modbus or a broker's URL."
            ) from error
    controller, port = os.openpty()
    stack.callback(os.close, controller)
    stack.callback(os.close, port)
    tty.setraw(port)
    return f"serial://{os.ttyname(port)}", SerialPickerEnd(controller)


def _summary(grasps: list[Grasp], line: Config, truth: Truth) -> dict[str, float]:
    bins = {name.casefold(): rule.bin for name, rule in line.recipe.items() if isinstance(rule, TakeConfig)}
    return {
        "picked": len(grasps),
        "right_material": sum(grasp.bin == bins.get(truth.pieces[grasp.piece].material.casefold()) for grasp in grasps),
        "picked_twice": len(grasps) - len({grasp.piece for grasp in grasps}),
        "least_depth_mm": round(min((grasp.depth_mm for grasp in grasps), default=0), 1),
    }
