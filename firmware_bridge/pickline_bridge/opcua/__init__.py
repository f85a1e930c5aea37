"""An OPC UA server in the daemon: the line's status for SCADA, and picks for a PLC. It needs the `opcua` extra."""

import importlib.util

from pickline_bridge.errors import LinkError

if importlib.util.find_spec("asyncua") is None:
    raise LinkError("OPC UA needs the asyncua library.\nIn pickline's folder: pip install '.[opcua]'")
