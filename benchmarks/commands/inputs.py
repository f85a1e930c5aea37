"""Simulated videos, configs and photos."""

import itertools
from pathlib import Path

import av
import cv2
import tomlkit

from pickline.arrays import Size
from pickline.twin.broker import free_port
from pickline.twin.camera import Optics
from pickline.twin.clip import save_clip
from pickline.twin.scenario import Scenario, ScenarioSettings
from tests.support.drawn import write_drawn_dataset

FPS = 15
DRAWN_PHOTOS = 12
PIECES_PER_PHOTO = 20


def clip(folder: Path, size: Size, seconds: float) -> Path:
    """An H.264 video of the twin's belt, with 7 pieces a second. Its config has the same name, with .toml."""
    scenario = Scenario.of(ScenarioSettings(seconds=seconds), Optics(size, FPS))
    video = folder / f"{size[0]}x{size[1]}.mp4"
    config = scenario.config(video.name, set_speed=True) | {"recipe": {"*": {"bin": 1}}}
    save_clip(scenario, itertools.islice(scenario.pictures(), round(seconds * FPS)), video, config)
    return video


def repeated(video: Path, times: int) -> Path:
    """The video so many times over. Its packets are copied, so that takes no time."""
    long = video.with_stem(f"{video.stem}-{times}-times")
    with av.open(video) as source, av.open(long, "w") as target:
        original = source.streams.video[0]
        copy = target.add_stream_from_template(original)
        for number in range(times):
            source.seek(0)
            for packet in source.demux(original):
                if packet.size:
                    packet.pts = packet.dts = packet.pts + number * original.duration
                    packet.stream = copy
                    target.mux(packet)
    return long


def plant_line(video: Path, **sections: object) -> Path:
    """The video's config with a state folder, a console on a free port, and these further sections."""
    config = tomlkit.parse(video.with_suffix(".toml").read_text()).unwrap()
    config |= {"state_dir": "state", "console": {"port": free_port()}, **sections}
    line = video.with_name("line.toml")
    line.write_text(tomlkit.dumps(config))
    return line


def labelled_photos(folder: Path, count: int) -> Path:
    """A YOLO dataset of 1024x640 photos in `train`. They are a few scenes, each at many exposures."""
    drawn = folder / "drawn"
    if not drawn.exists():
        drawn.mkdir()
        write_drawn_dataset(drawn)
    dataset = folder / f"{count}-photos"
    (dataset / "train").mkdir(parents=True)
    (dataset / "data.yaml").write_text((drawn / "data.yaml").read_text())
    for number in range(count):
        step, scene = divmod(number, DRAWN_PHOTOS)
        image = cv2.imread(str(drawn / f"train/{scene}.jpg"))
        cv2.imwrite(str(dataset / f"train/{number}.jpg"), cv2.convertScaleAbs(image, alpha=1 - step / 100))
        (dataset / f"train/{number}.txt").write_text((drawn / f"train/{scene}.txt").read_text())
    return dataset
