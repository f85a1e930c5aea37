"""The steps of a trial: record, find the belt, write the config, run the line, draw."""

import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from pathlib import Path

import cv2

from pickline.annotation.annotator import Annotator, Progress, check_rereadable
from pickline.annotation.sheet import ContactSheet
from pickline.camera.recording import Recording
from pickline.config.camera import CameraConfig
from pickline.config.schema import Config
from pickline.config.settings import validated
from pickline.daemon.source import open_source
from pickline.daemon.start import start
from pickline.errors import PicklineError
from pickline.events.bus import Listener
from pickline.events.status import Status
from pickline.files import check_writable, same_file, unused_name, write_whole
from pickline.photos import is_photo
from pickline.trial.choices import Choices
from pickline.trial.finder import Belt, find_belt, find_lens
from pickline.trial.footage import Footage, record
from pickline.trial.line_file import line_name, line_text, save_line
from pickline.vision.line_models import unprepared
from pickline_bridge.address import hide_secrets

VIDEO, SHEET, RECORDING = "annotated.mp4", "pieces.png", "recording.mp4"
ANY_BELT = Belt.upright(0, 0, 512, 512)

Interruptible = Callable[[threading.Event], AbstractContextManager[None]]
"""Within it, the user's Ctrl-C sets the event."""


@dataclass(frozen=True, slots=True)
class TrialResult:
    """What a trial found, and the files that it wrote."""

    belt: Belt
    config: Config
    status: Status
    files: dict[str, Path]
    """By what each is."""
    failure: str | None
    """What went wrong on the way, if the trial could end all the same."""


@dataclass(frozen=True, slots=True)
class Trial:
    """One run of `pickline try`."""

    source: str
    choices: Choices
    folder: Path
    """For all that it writes."""
    progress: Progress
    interruptible: Interruptible

    def run(self, listeners: Sequence[Listener]) -> TrialResult:
        self._check()
        footage = self._footage()
        belt = self._belt(footage)
        config = self._config(footage.camera.source, belt)
        unprepared(config)  # a config that cannot run must not replace an earlier one
        files = {"video": self.folder / VIDEO, "sheet": self.folder / SHEET, "config": self._save_config(belt)}
        if footage.of_a_camera:
            files["recording"] = Path(footage.camera.source)
        status, loss = self._count(config, footage, listeners)
        return TrialResult(belt, config, status, files, footage.damage or loss)

    def _check(self) -> None:
        """Finds the user's mistakes before the long work begins."""
        source = Path(self.source)
        if "://" not in self.source and not (self.source and source.exists()):
            raise PicklineError(
                f"{hide_secrets(self.source)}: there is no such file or camera.\n"
                "Give a video, a folder of frames, /dev/video0 or rtsp://..."
            )
        if source.suffix.lower() == ".toml":
            raise PicklineError(f"{source} is a config. Run it with `pickline run`, or give `pickline try` a video.")
        if is_photo(source) and source.is_file():
            raise PicklineError(
                f"{source} is one photo. Give it to `pickline predict`, or give `pickline try` a video."
            )
        if any(same_file(source, each) for each in (self.folder, self.folder / VIDEO, self.folder / SHEET)):
            raise PicklineError(f"The results in {self.folder} would change the input. Give another folder as --out.")
        config = self._config(self.source, self.choices.given_belt or ANY_BELT)
        # Whether the smallest piece can be seen depends on the belt, which is yet to be found.
        unprepared(config.model_copy(update={"belt": config.belt.model_copy(update={"min_piece_mm": None})}))

    def _footage(self) -> Footage:
        camera = CameraConfig(source=self.source, fps=self.choices.fps)
        check_rereadable(camera.source)
        with closing(open_source(camera)) as source:
            self.choices.check_corners(source.size)
            if not source.live:
                return Footage(camera, self.choices.seconds)
            video = unused_name(self.folder / RECORDING)
            stopping = threading.Event()
            check_writable(video)
            with self.interruptible(stopping):
                record(source, video, self.choices.seconds, stopping)
        return Footage(CameraConfig(source=str(video)), of_a_camera=True)

    def _belt(self, footage: Footage) -> Belt:
        given = self.choices.given_belt
        if given:
            frames = self.progress(footage.frames(), "Measuring the lens", footage.length)
            return Belt.within(given.corners_px, find_lens(frames, footage.size))
        frames = self.progress(footage.frames(), "Finding the belt", footage.length)
        found = find_belt(frames, footage.size, self.choices.direction)
        if found:
            return self.choices.fitted(found)
        raise PicklineError(
            footage.damage
            or f"{footage.camera.source}: nothing in it moves steadily one way, so no belt was found.\n"
            "Film the running belt, with pieces on it, from a camera that stands still, at 10 frames a second or more. "
            "Or say where the belt is, with --direction or --corners."
        )

    def _config(self, source: str, belt: Belt) -> Config:
        data = {"name": line_name(self.source), **self.choices.tables(source, belt)}
        return validated(Config, data, Path("pickline try"))

    def _save_config(self, belt: Belt) -> Path:
        check_writable(self.folder / VIDEO)
        text = line_text(line_name(self.source), self.choices.tables(self.source, belt), self.choices.remarks)
        return save_line(self.folder, text, secret=hide_secrets(self.source) != self.source)

    def _count(self, config: Config, footage: Footage, listeners: Sequence[Listener]) -> tuple[Status, str | None]:
        """Runs the line, and draws what it found. Returns its last status, and whether events were lost."""
        source = Recording(footage.camera.source, iter(self.progress(footage.frames(), "Counting", footage.length)))
        with closing(Annotator(config, source, self.folder / VIDEO)) as annotator:
            with closing(source), start(config, annotator.source, listeners) as daemon:
                annotator.watch(daemon)
                with self.interruptible(daemon.stopping):
                    status = daemon.run()
            sheet = ContactSheet(annotator.window)
            annotator.write(self.progress, sheet)
        write_whole(self.folder / SHEET, cv2.imencode(".png", sheet.image())[1].tobytes())
        return status, daemon.events.loss
