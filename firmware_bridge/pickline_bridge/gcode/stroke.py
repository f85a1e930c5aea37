"""The path on which a gripper meets a moving piece, and its timing.

A firmware has no conveyor tracking, and all but stops at a sharp corner. So the gripper comes down a ramp, at the
belt's speed along the belt, and levels out in turns too slight to slow it. Seen from the piece, it comes straight down.

    start ._
            `-._   ramp
                `-._                      _.  then straight up
                    `--.____ grasp ____.-'
"""

import math
from dataclasses import dataclass

import numpy as np

from pickline_bridge.gcode.machine import MachineLayout, MotionLimits, Point
from pickline_bridge.messages import Pose

STEEPEST_RAD = 0.6
MOST_TURNS = 12
"""The moves from the ramp to the grasp must fit in the firmware's planner together, and it holds 15."""
TURN_MARGIN = 0.9
SHORTEST_MOVE_MM = 2.0
LOWEST_START_MM = 5.0
CATCH_UP = 1.25
"""How much faster the ramp may be run, to make up for a late start."""
GRIP_MARGIN_S = 0.03
"""Allowed for the command to the gripper to come late."""
TRIAL_SHARE = 0.3
"""Of the ramp. The rest is sent only if this much has begun on time."""
STREAMING_S = 0.06
"""Allowed for the moves after the grasp to reach the firmware."""


class UnreachableError(Exception):
    """The error of a pick that the machine cannot carry out at any time. The message gives the remedy."""


@dataclass(frozen=True, slots=True)
class Move:
    """A straight line from wherever the last one ended."""

    to: Point
    speed_mm_s: float

    @property
    def gcode(self) -> str:
        x, y, z = self.to
        return f"G1 X{x:.3f} Y{y:.3f} Z{z:.3f} F{self.speed_mm_s * 60:.0f}"


def fastest_move(start: Point, end: Point, limits: MotionLimits) -> Move:
    return Move(end, limits.speed_along(end - start) if np.any(end != start) else min(limits.speeds_mm_s))


def seconds_between(start: Point, end: Point, limits: MotionLimits) -> float:
    """From rest to rest."""
    length_mm = float(np.linalg.norm(end - start))
    if not length_mm:
        return 0
    return _seconds(length_mm, limits.speed_along(end - start), 0, limits.acceleration_along(end - start))


def _seconds(length_mm: float, speed_mm_s: float, exit_mm_s: float, acceleration: float) -> float:
    """For a move from rest."""
    peak_mm_s = min(speed_mm_s, math.sqrt(acceleration * length_mm + exit_mm_s**2 / 2))
    ramps_mm = (2 * peak_mm_s**2 - exit_mm_s**2) / (2 * acceleration)
    return (2 * peak_mm_s - exit_mm_s) / acceleration + (length_mm - ramps_mm) / peak_mm_s


class Stroke:
    """The moves of one grasp. Raises UnreachableError."""

    def __init__(self, pose: Pose, machine: MachineLayout, limits: MotionLimits) -> None:
        assert pose.grasp and pose.approach and pose.velocity
        self._limits = limits
        self._grasp = np.array(pose.grasp)
        self.belt_mm_s = float(np.linalg.norm(pose.velocity))
        if not self.belt_mm_s:
            raise UnreachableError("the belt stands still")
        self._along = np.array(pose.velocity) / self.belt_mm_s
        self._up = np.array([0.0, 0.0, 1.0])
        top_z_mm = max(pose.approach[2], machine.travel_z_mm, self._grasp[2] + LOWEST_START_MM)
        self._stopping_mm = self.belt_mm_s**2 / (2 * limits.least_acceleration_mm_s2)
        slopes = self._slopes(top_z_mm - self._grasp[2])
        self._step_mm = max(SHORTEST_MOVE_MM, 4 * self._stopping_mm * slopes[0])
        self._plan_descent(slopes, top_z_mm)
        self._plan_lift(slopes, top_z_mm, machine.grip_s)
        for point in (self.start, *(move.to for move in (self.ramp, *self.to_grasp, *self.from_grasp))):
            if not machine.holds(point):
                raise UnreachableError(
                    "its way down to the piece, or up again, leads to ({:.0f}, {:.0f}, {:.0f}), outside limits_mm. "
                    "Narrow reach_mm or across_mm".format(*point)
                )

    @property
    def end(self) -> Point:
        return self.from_grasp[-1].to

    def on_ramp(self, share: float) -> Point:
        point: Point = self.start + share * (self.ramp.to - self.start)
        return point

    @property
    def run_up_s(self) -> float:
        """From the start to the grasp."""
        return self._run_up_s(self.ramp.speed_mm_s)

    @property
    def shortest_run_up_s(self) -> float:
        return self._run_up_s(self.ramp.speed_mm_s * CATCH_UP)

    def ramp_for(self, left_s: float) -> Move | None:
        """The ramp at the speed that reaches the grasp in this time. None if it is too late."""
        if left_s < self.shortest_run_up_s:
            return None
        slow_mm_s = self.ramp.speed_mm_s
        fast_mm_s = slow_mm_s * CATCH_UP
        while fast_mm_s - slow_mm_s > 0.05:
            middle_mm_s = (slow_mm_s + fast_mm_s) / 2
            if self._run_up_s(middle_mm_s) > left_s:
                slow_mm_s = middle_mm_s
            else:
                fast_mm_s = middle_mm_s
        return Move(self.ramp.to, slow_mm_s)

    def _slopes(self, height_mm: float) -> list[float]:
        """Of each move from the level one up to the ramp, which is the last."""
        limits = self._limits
        headroom = CATCH_UP * self.belt_mm_s
        climb_mm_s = limits.speeds_mm_s[2] - headroom * abs(self._along[2])
        if headroom > limits.speed_along(self._along) or climb_mm_s <= 0:
            raise UnreachableError(
                f"it needs {headroom:.0f} mm/s along the belt. Raise the firmware's top speed, or slow the belt"
            )
        turn_rad = TURN_MARGIN * limits.sharpest_turn_rad(self.belt_mm_s / math.cos(STEEPEST_RAD))
        if not turn_rad:
            raise UnreachableError("its firmware stops at every corner. Raise its junction deviation or its jerk")
        # The ramp must be long enough to reach the belt's speed on.
        least_run_mm = 6 * self._stopping_mm + MOST_TURNS * SHORTEST_MOVE_MM
        slope_rad = min(
            STEEPEST_RAD, MOST_TURNS * turn_rad, math.atan(climb_mm_s / headroom), math.atan(height_mm / least_run_mm)
        )
        turns = min(math.ceil(slope_rad / turn_rad), MOST_TURNS)
        return [slope_rad * (index + 1) / turns for index in range(turns)]

    def _plan_descent(self, slopes: list[float], top_z_mm: float) -> None:
        """Backwards from the grasp."""
        # Marlin does not plan a move anew once it has begun, so the stretch on which it would stop is one of its own.
        streamed = self._grasp + STREAMING_S * self.belt_mm_s * self._along
        stopped = streamed + max(self._stopping_mm, SHORTEST_MOVE_MM) * self._along
        moves = [Move(stopped, self.belt_mm_s), Move(streamed, self.belt_mm_s)]
        point = self._grasp
        for slope_rad in slopes[:-1]:
            step = self._step_mm * (self._along - math.tan(slope_rad) * self._up)
            moves.append(self._with_the_belt(point, step))
            point = point - step
        downhill = self._along - math.tan(slopes[-1]) * self._up
        if downhill[2] >= 0:
            raise UnreachableError("the belt climbs more steeply than it can descend. Raise its junction deviation")
        self.start = point + downhill * (top_z_mm - point[2]) / downhill[2]
        self.ramp = self._with_the_belt(point, downhill)
        self.to_grasp = moves[::-1]
        """From the ramp's end to a little past the grasp."""
        self._levelling_s = len(slopes[:-1]) * self._step_mm / self.belt_mm_s

    def _plan_lift(self, slopes: list[float], top_z_mm: float, grip_s: float) -> None:
        """The piece leaves the belt before the gripper slows down."""
        point = self.to_grasp[-1].to
        self.from_grasp: list[Move] = []
        more_mm = (grip_s + GRIP_MARGIN_S) * self.belt_mm_s - float(np.linalg.norm(point - self._grasp))
        runs = [(more_mm, 0.0)] if more_mm > SHORTEST_MOVE_MM else []
        runs += [(self._step_mm, slope_rad) for slope_rad in slopes[:-1]]
        runs.append((max(self._stopping_mm, SHORTEST_MOVE_MM), slopes[-1]))
        for run_mm, slope_rad in runs:
            step = run_mm * (self._along + math.tan(slope_rad) * self._up)
            point = point + step
            self.from_grasp.append(self._with_the_belt(point, step))
        top = np.array([*point[:2], max(top_z_mm, point[2] + SHORTEST_MOVE_MM)])
        self.from_grasp.append(fastest_move(point, top, self._limits))
        run_out_mm = float((point - self._grasp)[:2] @ self._along[:2])
        self.run_out_s = (run_out_mm + self._stopping_mm) / self.belt_mm_s + seconds_between(point, top, self._limits)
        """From the grasp to the end."""

    def _with_the_belt(self, to: Point, direction: Point) -> Move:
        """A move in this direction, at the speed that keeps the gripper over one spot of the belt."""
        share = np.linalg.norm(self._along[:2]) / np.linalg.norm(direction[:2])
        return Move(to, float(self.belt_mm_s * share * np.linalg.norm(direction)))

    def _run_up_s(self, ramp_mm_s: float) -> float:
        direction = self.ramp.to - self.start
        exit_mm_s = min(ramp_mm_s, self.to_grasp[0].speed_mm_s)
        length_mm = float(np.linalg.norm(direction))
        return _seconds(length_mm, ramp_mm_s, exit_mm_s, self._limits.acceleration_along(direction)) + self._levelling_s
