"""Runs the real daemon against the twin, and scores it."""

import tempfile
import time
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
from pickline.events.bus import Event, Listener
from pickline.twin.clip import save_clip
from pickline.twin.gantry.picker import SimulatedGantry
from pickline.twin.picker import SimulatedPicker
from pickline.twin.scenario import Scenario
from pickline.twin.score import Report, score
from pickline.twin.stand_ins import StandIns
from pickline.twin.truth import Truth
from pickline.vision.line_models import unprepared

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
    origin_s = source.origin_s if isinstance(source, Playback) else None
    return {"score": asdict(score(truth, reports_in(events, origin_s or 0))), "status": status}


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
    """In real time, with a simulated picker for each link, one after another along the belt."""
    config = taking_everything(config)
    source: Playback | None = None

    def clock() -> float:
        return time.monotonic() - source.origin_s if source and source.origin_s else 0

    with ExitStack() as stack:
        bins = [rule["bin"] for rule in config["recipe"].values()]
        stand_ins = StandIns(stack, config["name"], bins, scenario.width_mm, scenario.truth, clock)
        arms: list[ArmConfig] = []
        pickers: dict[str, SimulatedPicker | SimulatedGantry] = {}
        free_from_mm = scenario.camera.length_mm + FIRST_REACH_MM
        for number, link in enumerate(links, 1):
            arm, picker = stand_ins.add(link, f"arm{number}", free_from_mm)
            arms.append(arm)
            pickers[arm.name] = picker
            free_from_mm = arm.reach_mm[1]
        source = Playback(recording_of(scenario.pictures(free_from_mm, clock)))
        # With a state folder the line has a journal and a console.
        state_dir = stack.enter_context(tempfile.TemporaryDirectory())
        line = Config.model_validate(config | {"picker": arms, "state_dir": state_dir})
        result = run_scored(line, source, scenario.truth, listeners)
    return result | {"grasps": _summary(pickers, line, scenario.truth)}


def _summary(pickers: dict[str, SimulatedPicker | SimulatedGantry], line: Config, truth: Truth) -> dict[str, Any]:
    """What the pickers really took, whatever the daemon believes."""
    bins = {name.casefold(): rule.bin for name, rule in line.recipe.items() if isinstance(rule, TakeConfig)}
    grasps = [grasp for picker in pickers.values() for grasp in picker.grasps]
    return {
        "picked": len(grasps),
        "missed": sum(picker.misses for picker in pickers.values()),
        "right_material": sum(grasp.bin == bins.get(truth.pieces[grasp.piece].material.casefold()) for grasp in grasps),
        "picked_twice": len(grasps) - len({grasp.piece for grasp in grasps}),
        "least_depth_mm": round(min((grasp.depth_mm for grasp in grasps), default=0), 1),
        "by_picker": {name: {"picked": len(each.grasps), "missed": each.misses} for name, each in pickers.items()},
    }
