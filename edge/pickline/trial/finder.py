"""Finds the belt in a recording, from its motion."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from pickline.arrays import Floats, Size
from pickline.camera.frame import Frame
from pickline.camera.lens import Lens
from pickline.geometry import corners, project, shifting
from pickline.trial.direction import Flow, main_flow
from pickline.trial.distortion import estimate_lens
from pickline.trial.extent import TopView, belt_box
from pickline.trial.features import Trajectory
from pickline.trial.motion_summary import MotionSummary, scene_of
from pickline.trial.perspective import rectification

VIEW_PX = 900
"""The side of the view from above, which holds a thumbnail at any angle."""
LEAST_SCALE = 0.5
"""Of the scale in the middle of the motion. The belt is not looked at where it is farther off."""


@dataclass(frozen=True, slots=True, eq=False)
class Belt:
    """A window in a picture, before anything is known of its true size."""

    corners_px: Floats
    """As `belt.corners_px` has them."""
    aspect: float
    """Its length over its width."""
    lens: Lens | None = None

    @classmethod
    def within(cls, corners_px: Floats, lens: Lens | None = None) -> "Belt":
        """Takes the window's proportions from its sides in the picture."""
        ideal = _undistorted(corners_px, lens)
        upstream, far, downstream, near = np.linalg.norm(ideal - np.roll(ideal, -1, axis=0), axis=1)
        return cls(corners_px, float((far + near) / max(upstream + downstream, 1)), lens)

    @classmethod
    def upright(cls, x0: float, y0: float, x1: float, y1: float) -> "Belt":
        """A box in which it runs to the right."""
        return cls.within(_window_corners(x0, y0, x1, y1))

    @property
    def angle(self) -> float:
        """The way that it runs: radians from the picture's +x toward its +y."""
        x, y = self.corners_px[2:].mean(axis=0) - self.corners_px[:2].mean(axis=0)
        return math.atan2(y, x)

    def holds(self, point: Floats) -> bool:
        """`point` is free of distortion."""
        outline = _undistorted(self.corners_px, self.lens).astype(np.float32)
        return cv2.pointPolygonTest(outline, point.tolist(), measureDist=False) >= 0

    def facing(self, angle: float) -> "Belt":
        """The same window, with the end downstream that lies more in this direction."""
        if math.cos(self.angle - angle) >= 0:
            return self
        return replace(self, corners_px=np.roll(self.corners_px, 2, axis=0))

    def shortened(self, most_aspect: float) -> "Belt":
        """The middle of the window, if it is longer than this many widths."""
        if self.aspect <= most_aspect:
            return self
        unit = _window_corners(0, 0, 1, 1)
        ideal = _undistorted(self.corners_px, self.lens)
        to_picture = cv2.getPerspectiveTransform(unit.astype(np.float32), ideal.astype(np.float32))
        spare = (1 - most_aspect / self.aspect) / 2
        middle = project(to_picture, _window_corners(spare, 0, 1 - spare, 1))
        return Belt(_distorted(middle, self.lens), most_aspect, self.lens)


def find_belt(frames: Iterable[Frame], size: Size, direction: float | None = None) -> Belt | None:
    """None if nothing moves as a belt does. Given a `direction`, it then takes the belt to cross the middle."""
    scene = scene_of(frames)
    flow = main_flow(scene, direction)
    lens = estimate_lens(flow, scene.times_s, scene.size) if flow else None
    if flow and lens:
        straight = [replace(each, points=lens.undistort(each.points)) for each in flow.trajectories]
        flow = replace(flow, trajectories=straight)
    if flow is None and direction is not None:
        flow = _through_the_middle(scene.size, direction)
    if flow is None:
        return None
    belt = _belt_of(scene, flow, lens)
    # What moves beside the belt has had a say in the perspective, so that is measured again without it.
    on_belt = np.flatnonzero([belt.holds(each.points.mean(axis=0)) for each in flow.trajectories] if belt else [])
    if 0 < len(on_belt) < len(flow.trajectories):
        belt = _belt_of(scene, flow.only(on_belt), lens)
    if belt is None:
        return None
    belt = Belt(np.clip(belt.corners_px * size / scene.size, 0, size), belt.aspect, _enlarged(lens, scene, size))
    return belt if direction is None else belt.facing(direction)


def find_lens(frames: Iterable[Frame], size: Size) -> Lens | None:
    """None if nothing moves as a belt does, or if what does shows no distortion."""
    scene = scene_of(frames)
    flow = main_flow(scene)
    return _enlarged(estimate_lens(flow, scene.times_s, scene.size), scene, size) if flow else None


def _enlarged(lens: Lens | None, scene: MotionSummary, size: Size) -> Lens | None:
    if lens is None:
        return None
    return replace(lens.scaled(size[0] / scene.size[0]), centre_y=size[1] / 2)


def _undistorted(points: Floats, lens: Lens | None) -> Floats:
    return lens.undistort(points) if lens else points


def _distorted(points: Floats, lens: Lens | None) -> Floats:
    return lens.distort(points) if lens else points


def _belt_of(scene: MotionSummary, flow: Flow, lens: Lens | None) -> Belt | None:
    """In the thumbnail's pixels. The flow is free of the lens's distortion."""
    to_view = shifting(VIEW_PX / 2, VIEW_PX / 2) @ rectification(flow)
    box = belt_box(_top_view(scene, flow, to_view, lens))
    if box is None:
        return None
    rows, columns = box
    in_view = Belt.upright(columns.start, rows.start, columns.stop, rows.stop)
    return Belt(_distorted(project(np.linalg.inv(to_view), in_view.corners_px), lens), in_view.aspect, lens)


def _window_corners(x0: float, y0: float, x1: float, y1: float) -> Floats:
    return corners(x0, y0, x1, y1)[[0, 3, 2, 1]]


def _through_the_middle(size: Size, angle: float) -> Flow:
    """Motion over the middle half of the picture."""
    along = np.array([math.cos(angle), math.sin(angle)])
    across = np.array([-along[1], along[0]])
    reach_px = min(size) / 4
    middles = [np.divide(size, 2) + offset * across for offset in np.arange(-reach_px, reach_px)]
    lanes = [Trajectory(0, np.array([middle - reach_px * along, middle + reach_px * along])) for middle in middles]
    return Flow(angle, lanes, np.ones(len(lanes)))


def _top_view(scene: MotionSummary, flow: Flow, to_view: Floats, lens: Lens | None) -> TopView:
    centres = np.mgrid[:VIEW_PX, :VIEW_PX][::-1].reshape(2, -1).T + 0.5
    from_view = np.linalg.inv(to_view)
    depths = centres @ from_view[2, :2] + from_view[2, 2]
    near = (depths > 0) & (depths < 1 / LEAST_SCALE)
    places = np.full_like(centres, -1)
    if lens:
        places[near] = lens.places(to_view, (VIEW_PX, VIEW_PX)).reshape(-1, 2)[near]
    else:
        places[near] = project(from_view, centres[near])
    visible = ((places >= 0) & (places <= scene.size)).all(axis=1).reshape(VIEW_PX, VIEW_PX)
    # OpenCV counts from pixels' centres.
    source = (places - 0.5).astype(np.float32).reshape(VIEW_PX, VIEW_PX, 2)
    background, noise = (
        cv2.remap(image, source[..., 0], source[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        for image in (scene.background, scene.noise)
    )
    paths = [project(to_view, each.points) for each in flow.trajectories]
    return TopView(background, noise, visible, paths, flow.weights)
