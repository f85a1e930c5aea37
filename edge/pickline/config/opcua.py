"""The [opcua] section of a config."""

from typing import Annotated

from pydantic import AfterValidator, Field

from pickline.config.settings import Section
from pickline_bridge.address import Address


def _server_url(url: str) -> str:
    if Address.parse(url).scheme != "opc.tcp":
        raise ValueError("it must begin with opc.tcp://")
    return url


class OpcUaConfig(Section):
    """Where the line shows its status to OPC UA clients."""

    url: Annotated[str, AfterValidator(_server_url)] | None = Field(
        None, description="the address to listen at, as in opc.tcp://127.0.0.1:4840"
    )
