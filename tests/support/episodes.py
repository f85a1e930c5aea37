"""A random belt, camera, picker and faults for the soak on simulated time."""

from dataclasses import dataclass, field

import numpy as np

from pickline.twin.artefacts import Artefacts, BadClock, Flicker
from pickline.twin.truth import Drive
from tests.support.painted import MATERIALS, WIDTH, block

BRAKING_MM_S2 = 1000
FIRST_PIECE_S = 4.0
"""A line needs a few seconds to tie its clock to the camera's."""
CAMERAS = {
    "plain": Artefacts(),
    "compressed": Artefacts(crf=23),
    "flickering": Artefacts(flicker=Flicker(sideways=True)),
    "distorting": Artefacts(distortion=-0.1),
    "repeating": Artefacts(sensor_fps=25),
    "interlaced": Artefacts(interlaced=True),
    "25 stamped as 30": Artefacts(clock=BadClock(rate=25 / 30)),
    "29.97 stamped as 30": Artefacts(clock=BadClock(rate=29.97 / 30)),
}
BELTS = {"worn": (1, None), "smooth": (0, None), "ribs 30": (0.3, 30), "ribs 40": (0.3, 40), "ribs 60": (0.3, 60)}
"""Each with its wear and the distance between its ribs."""
TRAVELS = "encoder", "set speed", "picture"
LOADS = "dense", "dense", "dense", "grid", "sparse"
CAMERA_FAULTS = "camera silent", "camera frozen", "camera dark", "camera knocked", "stamps step back"
PICKER_FAULTS = "link down", "stop input", "late, then picked"
ENCODER_FAULTS = "encoder silent", "encoder restarts", "encoder 5% short"


@dataclass(frozen=True)
class Fault:
    name: str
    start_s: float
    end_s: float


@dataclass
class Episode:
    seed: int
    seconds: float
    belt: str
    camera: str
    travel: str
    load: str
    picker: str
    speed_mm_s: float
    faults: list = field(default_factory=list)

    @classmethod
    def drawn(cls, seed, seconds, **fixed):
        rng = np.random.default_rng(seed)
        choices = {"belt": BELTS, "camera": CAMERAS, "travel": TRAVELS, "load": LOADS, "picker": ("arm", "ejector")}
        chosen = {name: str(rng.choice(list(options))) for name, options in choices.items()}
        episode = cls(seed, seconds, **chosen | {"speed_mm_s": float(rng.integers(4, 16) * 100)} | fixed)
        start_s = FIRST_PIECE_S + rng.uniform(4, 12)
        while "faults" not in fixed and start_s < seconds - 8:
            end_s = start_s + rng.uniform(0.1, 3)
            episode.faults.append(Fault(str(rng.choice(episode.possible_faults)), start_s, end_s))
            start_s = end_s + rng.uniform(10, 25)
        return episode

    @property
    def possible_faults(self):
        names = [*CAMERA_FAULTS, *PICKER_FAULTS, "belt stops"]
        if self.travel == "encoder":
            names += ENCODER_FAULTS
        return names if self.travel == "set speed" else [*names, "speed changes"]

    def during(self, name, time_s):
        return any(each.name == name and each.start_s <= time_s < each.end_s for each in self.faults)

    @property
    def stops_s(self):
        """From when the belt begins to brake until it begins to run again."""
        ramp_s = self.speed_mm_s / BRAKING_MM_S2
        return [(each.start_s, each.end_s + ramp_s) for each in self.faults if each.name == "belt stops"]

    @property
    def drive(self):
        speed = self.speed_mm_s
        points = [(0, speed)]
        for fault in self.faults:
            if fault.name in ("belt stops", "speed changes"):
                low = 0 if fault.name == "belt stops" else 0.7 * speed
                ramp_s = (speed - low) / BRAKING_MM_S2
                points += [(fault.start_s, speed), (fault.start_s + ramp_s, low)]
                points += [(fault.end_s + ramp_s, low), (fault.end_s + 2 * ramp_s, speed)]
        return Drive(points=tuple(points))

    @property
    def pieces(self):
        """Blocks in five lanes. The last has passed the pickers when the episode ends."""
        rng = np.random.default_rng([self.seed, 1])
        start_mm, end_mm = self.drive.travel_at(FIRST_PIECE_S), self.drive.travel_at(self.seconds) - 3200
        if self.load == "sparse":
            places = [(at, rng.integers(5)) for at in np.arange(start_mm, end_mm, 1100)]
        elif self.load == "grid":
            places = [(at, lane) for at in np.arange(start_mm, end_mm, 105) for lane in (0, 2, 4)]
        else:
            rows = ((start_mm + np.cumsum(rng.uniform(70, 190, 5000)), lane) for lane in range(5))
            places = sorted((at, lane) for row, lane in rows for at in row[row < end_mm])
        sizes = np.full((len(places), 2), 44) if self.load == "grid" else rng.uniform(30, 48, (len(places), 2))
        materials = rng.choice(MATERIALS, len(places))
        return [
            block(at, 40 + lane * (WIDTH - 80) / 4, material, *size)
            for (at, lane), material, size in zip(places, materials, sizes, strict=True)
        ]
