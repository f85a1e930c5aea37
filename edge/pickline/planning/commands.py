"""An order in the words of a link."""

from typing import Any

from pickline.planning.arm import Arm
from pickline.planning.orders import LanePulse, Order
from pickline.tracking.piece import Piece
from pickline_bridge.messages import Cancel, Pick, Pulse

JAW_CLEARANCE_MM = 20.0
LONGEST_PULSE_MS = 30_000


def command(order: Order, zero_ms: float) -> Pick | Cancel:
    """`zero_ms` is the wall clock at the plan's time 0. It enters here alone, so a step in it disturbs no plan."""
    piece = order.piece
    if order.withdrawn:
        return Cancel(id=piece.id, run_id=piece.run_id, revision=order.revision, reason=order.withdrawn)
    if isinstance(order.picker, Arm):
        action = _for_an_arm(order, order.picker)
    else:
        assert order.pulse
        action = _for_a_row(order, order.pulse)
    return Pick(
        id=piece.id,
        run_id=piece.run_id,
        revision=order.revision,
        material=piece.material,
        bin=order.candidate.rule.bin,
        belt_mm=piece.belt_mm,
        x_mm=round(order.x_mm, 1),
        due_unix_ms=round(zero_ms + order.due_s * 1000),
        expires_unix_ms=round(zero_ms + order.expires_s * 1000),
        speed_mm_s=round(order.speed_mm_s, 1),
        count=order.count,
        height_mm=piece.height_mm,
        height_source=piece.height_source,
        length_mm=piece.length_mm,
        width_mm=piece.width_mm,
        mass_kg=piece.mass_kg,
        score=piece.score,
        **action,
    )


def _for_a_row(order: Order, lanes: LanePulse) -> dict[str, Any]:
    pulse = Pulse(
        first_lane=lanes.first_lane,
        last_lane=lanes.last_lane,
        length_ms=round(min(lanes.length_mm / order.speed_mm_s * 1000, LONGEST_PULSE_MS), 1),
        lead_ms=round(order.picker.lead_s * 1000, 1),
        counts=lanes.counts,
    )
    piece = order.piece
    return {"y_mm": round(piece.y_mm, 1), "angle_deg": piece.shape.angle_deg, "opening_mm": 0, "pulse": pulse}


def _for_an_arm(order: Order, arm: Arm) -> dict[str, Any]:
    grasp = order.grasp
    height_mm = grasp.height_mm
    opening_mm = 0.0
    if arm.gripper == "jaws":
        opening_mm = min(grasp.grip_mm + JAW_CLEARANCE_MM, arm.max_opening_mm)
        height_mm = height_mm and round(height_mm / 2, 1)
    approach_mm = round(_safe_top_mm(order.piece) + arm.approach_mm, 1)
    pose = None
    if arm.frame:
        pose = arm.frame.pose(order.x_mm, grasp.y_mm, (height_mm or 0, approach_mm), grasp.angle_deg, order.speed_mm_s)
    return {
        "y_mm": round(grasp.y_mm, 1),
        "angle_deg": grasp.angle_deg,
        "opening_mm": round(opening_mm, 1),
        "gripper": arm.gripper,
        "grasp_height_mm": height_mm,
        "approach_height_mm": approach_mm,
        "pose": pose,
    }


def _safe_top_mm(piece: Piece) -> float:
    """A loose piece comes to rest on its flat side, so one that was not measured is seldom taller than it is wide."""
    if piece.height_source == "measured" and piece.height_mm is not None:
        return piece.height_mm
    return max(piece.height_mm or 0, piece.shape.grip_mm)
