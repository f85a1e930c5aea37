"""The computer's clock and power mode."""

import ctypes
from pathlib import Path

from pickline.doctor.finding import Finding
from pickline.jetson import MAXN_REMEDY, is_jetson, power_mode

UNSYNCHRONISED = 5
"""adjtimex's TIME_ERROR."""
POLICY = Path("/sys/devices/system/cpu/cpufreq/policy0")


def check_clock(remote_robots: bool) -> Finding:
    synchronised = ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(512)) != UNSYNCHRONISED
    detail = "synchronised" if synchronised else "not synchronised, so the journal's times may be wrong"
    remedy = "Run chrony or systemd-timesyncd. A robot on MQTT must use the same time server."
    return Finding.of("clock", synchronised, detail, remedy, serious=remote_robots)


def check_power() -> Finding:
    if is_jetson():
        mode = power_mode()
        detail = mode or "nvpmodel does not tell"
        return Finding.of("power mode", "MAXN" in detail, detail, MAXN_REMEDY, serious=False)
    if not (POLICY / "scaling_governor").exists():
        return Finding("power mode", "skipped", "this machine does not tell")
    governor = (POLICY / "scaling_governor").read_text().strip()
    driver = (POLICY / "scaling_driver").read_text().strip()
    # Under these drivers, powersave is the usual governor that follows the load.
    slow = governor == "powersave" and driver not in ("intel_pstate", "amd-pstate-epp")
    return Finding.of("power mode", not slow, governor, "Run `cpupower frequency-set -g performance`.", serious=False)
