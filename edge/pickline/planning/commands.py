"""An order in the words of a link."""

import math
from collections.abc import Sequence

import numpy as np

from pickline.planning.arm import Arm
from pickline.planning.orders import Order
from pickline_bridge.messages import Cancel, Pick, Pose, Pulse

JAW_CLEARANCE_MM = 20.0


def command(order: Order, zero_ms: float) -> Pick | Cancel:
    """`zero_ms` is the wall clock at the plan's time 0. It enters here alone, so a step in it disturbs no plan."""
    piece, picker, pulse = order.piece, order.picker, None
    if order.withdrawn:
        return Cancel(id=piece.id, run_id=piece.run_id, revision=order.revision, reason=order.withdrawn)
    opening_mm = min(piece.shape.grip_mm + JAW_CLEARANCE_MM, picker.max_opening_mm) if isinstance(picker, Arm) else 0
    if lanes := order.pulse:
        pulse = Pulse(
            first_lane=lanes.first_lane,
            last_lane=lanes.last_lane,
            length_ms=round(min(lanes.length_mm / order.speed_mm_s * 1000, 30_000), 1),
            lead_ms=round(picker.lead_s * 1000, 1),
            counts=lanes.counts,
        )
    return Pick(
        id=piece.id,
        run_id=piece.run_id,
        revision=order.revision,
        material=piece.material,
        bin=order.candidate.rule.bin,
        belt_mm=piece.belt_mm,
        x_mm=round(order.x_mm, 1),
        y_mm=round(piece.y_mm if pulse else piece.grasp_y_mm, 1),
        due_unix_ms=round(zero_ms + order.due_s * 1000),
        expires_unix_ms=round(zero_ms + order.expires_s * 1000),
        speed_mm_s=round(order.speed_mm_s, 1),
        angle_deg=piece.shape.angle_deg,
        opening_mm=round(opening_mm, 1),
        count=order.count,
        pulse=pulse,
        pose=_pose(picker.frame, order) if isinstance(picker, Arm) and picker.frame else None,
    )


def _pose(frame: Sequence[Sequence[float]], order: Order) -> Pose:
    (origin, along, across), angle = np.array(frame), math.radians(order.piece.shape.angle_deg)
    x, y, z = (origin + order.x_mm * along + order.piece.grasp_y_mm * across).round(4).tolist()
    jaws = math.cos(angle) * along + math.sin(angle) * across
    return Pose(x=x, y=y, z=z, angle_deg=round(math.degrees(math.atan2(jaws[1], jaws[0])), 1) % 180)
