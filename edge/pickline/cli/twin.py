"""Commands that run the simulated line."""

from pathlib import Path
from typing import Annotated, Any

import typer

from pickline.cli.common import (
    AsJson,
    EventsFile,
    ModelName,
    Runtime,
    event_writers,
    print_json,
    print_rows,
    progress,
    size_from,
    status_rows,
)
from pickline.errors import PicklineError

Seconds = Annotated[float, typer.Option(min=1, max=3600, help="For how long pieces keep coming.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same pieces and pictures.")]


def demo(seconds: Seconds = 20, seed: Seed = 0, as_json: AsJson = False) -> None:
    """Watch a simulated line sort drawn pieces, with one arm on MQTT and one on a serial port.

    Example: pickline demo --seconds 10
    """
    from pickline.twin.camera import Optics
    from pickline.twin.scenario import Scenario, ScenarioSettings
    from pickline.twin.simulation import run_with_pickers

    scenario = Scenario.of(ScenarioSettings(seconds, 400, vary=True, per_metre=8, seed=seed), Optics(seed=seed))
    listeners = [] if as_json else [_show]
    result = run_with_pickers(scenario, scenario.config("twin", set_speed=False), ["mqtt", "serial"], listeners)
    _print_result(result, as_json, "drawn pieces, so this is no accuracy figure")


def simulate(
    seconds: Seconds = 20,
    speed: Annotated[float, typer.Option(min=10, max=10_000, help="The belt's speed in mm/s.")] = 600,
    vary: Annotated[bool, typer.Option("--vary", help="Change the speed every few seconds.")] = False,
    measure: Annotated[bool, typer.Option("--measure", help="Give the line no set speed, as --vary does.")] = False,
    width_mm: Annotated[int, typer.Option(min=200, max=4000, help="The belt's width.")] = 512,
    per_metre: Annotated[
        float, typer.Option(min=0, max=300, help="Pieces on a metre of belt, as far as they fit.")
    ] = 12,
    wear: Annotated[float, typer.Option(min=0, max=5, help="Dust and scuffs on the belt. 0 is smooth.")] = 1,
    pieces: Annotated[Path | None, typer.Option(help="Cut the pieces from this dataset's outlines.")] = None,
    photos: Annotated[
        Path | None,
        typer.Option(help="Lay all this dataset's photos end to end, as the belt. --seconds then has no effect."),
    ] = None,
    belt_px: Annotated[
        tuple[int, int] | None, typer.Option(help="With --photos: the pixel columns of the belt's left and right edge.")
    ] = None,
    photo_mm_per_px: Annotated[
        float, typer.Option(min=0.05, max=10, help="The scale of the photos of --photos or --pieces.")
    ] = 1,
    size: Annotated[str, typer.Option(help="The size of the camera's picture, in pixels.")] = "1024x640",
    fps: Annotated[float, typer.Option(min=1, max=240, help="The camera's frame rate.")] = 30,
    noise: Annotated[float, typer.Option(min=0, max=40, help="Sensor noise in grey levels.")] = 2,
    exposure_ms: Annotated[float, typer.Option(min=0, max=40, help="The exposure time. A longer one blurs more.")] = 2,
    camera_height_mm: Annotated[
        float, typer.Option(min=300, max=20_000, help="The lens's height above the belt.")
    ] = 1200,
    camera_delay_ms: Annotated[
        float, typer.Option(min=0, max=2000, help="The time from the exposure to the frame's arrival.")
    ] = 40,
    ribs_mm: Annotated[
        float | None, typer.Option(min=15, max=2000, help="Put ribs this far apart on the belt.")
    ] = None,
    crf: Annotated[int | None, typer.Option(min=0, max=51, help="Compress the stream with x264. 23 is usual.")] = None,
    flicker: Annotated[
        float, typer.Option(min=0, max=0.9, help="Roll bands of 100 Hz lamp flicker over the picture. 0.25 is 25%.")
    ] = 0,
    distortion: Annotated[
        float, typer.Option(min=-0.25, max=0, help="The lens's barrel distortion. -0.1 draws the corners in by 10%.")
    ] = 0,
    sensor_fps: Annotated[
        float | None, typer.Option(min=1, max=240, help="Take fewer pictures than --fps, so that frames repeat.")
    ] = None,
    interlaced: Annotated[bool, typer.Option("--interlaced", help="Take the odd rows half a frame later.")] = False,
    clock_rate: Annotated[
        float, typer.Option(min=0.5, max=2, help="The rate of the camera's clock. 0.833 stamps 25 fps as 30.")
    ] = 1,
    clock_step_s: Annotated[
        float, typer.Option(min=-3600, max=3600, help="Step the camera's clock by this much after 5 s.")
    ] = 0,
    picker: Annotated[
        list[str] | None,
        typer.Option(
            help="Add an arm, in real time: mqtt, serial, modbus, tcp, opcua, gcode, marlin or a broker's URL."
        ),
    ] = None,
    video: Annotated[Path | None, typer.Option(help="Save the clip, its config and its truth, and run on it.")] = None,
    model: ModelName = "detector",
    runtime: Runtime = None,
    events: EventsFile = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Run the daemon on a simulated belt, and score it against the truth.

    Example: pickline simulate --vary --picker mqtt --picker serial
    """
    from pickline.models import shipped_names
    from pickline.twin import simulation
    from pickline.twin.artefacts import Artefacts, BadClock, Flicker
    from pickline.twin.camera import Optics
    from pickline.twin.scenario import Scenario, ScenarioSettings
    from pickline.vision.model import Model
    from pickline.vision.runtimes.selection import choose

    if (pieces and photos) or (picker and video):
        raise PicklineError(f"Give {'--pieces or --photos' if pieces and photos else '--picker or --video'}, not both.")
    if belt_px and not photos:
        raise PicklineError("--belt-px says where the belt is in photos. Give --photos too, or leave it out.")
    clock = BadClock(clock_rate, clock_step_s) if clock_rate != 1 or clock_step_s else None
    if clock and video:
        raise PicklineError("A saved video has no arrival times to correct a bad clock by. Leave out --video.")
    if crf is not None and any(side % 2 for side in size_from(size)):
        raise PicklineError(f"--crf needs a picture whose sides are even, and --size is {size}.")
    Model.load(model)  # a wrong name should show before a long clip is drawn
    settings = ScenarioSettings(
        seconds, speed, vary, width_mm, per_metre, wear, pieces, photos, belt_px, photo_mm_per_px, seed, ribs_mm
    )
    artefacts = Artefacts(Flicker(flicker) if flicker else None, distortion, interlaced, sensor_fps, crf, clock)
    optics = Optics(size_from(size), fps, noise, exposure_ms, camera_height_mm, camera_delay_ms, seed, artefacts)
    scenario = Scenario.of(settings, optics)
    config = scenario.config(video.name if video else "twin", set_speed=not (vary or measure))
    config["model"] = {"file": model if model in shipped_names() else str(Path(model).resolve())}
    config["model"] |= {"runtime": choose(runtime)} if runtime else {}
    with event_writers(events) as listeners:
        if picker:
            result = simulation.run_with_pickers(scenario, config, picker, listeners)
        else:
            pictures = progress(scenario.pictures(), "Simulating", scenario.end_s(0) * fps)
            result = simulation.run_without_pickers(scenario, config, pictures, video, listeners)
    _print_result(result, as_json, "real photos" if photos else "real cut-outs" if pieces else "drawn pieces")


def _show(event: dict[str, Any]) -> None:
    if event["event"] == "pick" and event["revision"] == 0:
        news = "{picker} pick {material} at ({x_mm:.0f}, {y_mm:.0f}) mm for bin {bin}".format(**event)
    elif event["event"] in ("outcome", "passed"):
        news = f"{event.get('picker', '    ')}   {event['result']}"
        if event["reason"]:
            news += f": {event['reason']}"
    else:
        return
    print(f"piece {event['id'].split('-')[1]:>3}  {news}", flush=True)


def _print_result(result: dict[str, Any], as_json: bool, kind: str) -> None:
    if as_json:
        print_json(result)
        return
    score = result["score"]
    total = max(score["pieces"], 1)
    rows = [
        ("found", f"{score['found']} of {score['pieces']} ({score['found'] / total:.1%})"),
        ("named right", f"{score['named_right']} ({score['named_right'] / total:.1%})"),
        ("doubled", str(score["doubled"])),
        ("ghosts", f"{score['ghosts']} ({score['ghosts'] / total:.1%})"),
        (
            "position error",
            f"{score['error_median_mm']:.1f} mm median, {score['error_p95_mm']:.1f} mm at p95",
        ),
        ("grasp point", f"on the piece for {score['grasp_on_piece']}"),
        ("grasp angle", f"within 10 degrees for {score['angle_right']} of {score['elongated']} long pieces"),
    ]
    grasps = result.get("grasps")
    if grasps:
        text = "{picked}: {right_material} in the right bin, {picked_twice} twice, {least_depth_mm} mm or more inside"
        rows.append(("picked", text.format(**grasps)))
    print(f"\nScore against the truth (simulated; {kind})")
    print_rows(rows + status_rows(result["status"]))
