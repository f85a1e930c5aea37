"""A link's URL, checked, and with its password kept out of sight."""

import ipaddress
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from pickline_bridge.errors import LinkError
from pickline_bridge.fields import TEXT_FIELDS

_MQTT_OPTIONS = ("version", "password_file")
OPTIONS = {
    "mqtt": _MQTT_OPTIONS,
    "mqtts": (*_MQTT_OPTIONS, "ca_file", "cert_file", "key_file"),
    "serial": ("baud",),
    "modbus": ("unit", "register"),
    "tcp": ("token_file", "fields", "timeout_s"),
    "opc.tcp": ("password_file", "cert_file", "key_file", "timeout_s"),
    "gcode": ("baud", "firmware"),
}
ENCODER_OPTIONS = {"mqtt": ("topic",), "mqtts": ("topic",), "modbus": ("table", "words"), "serial": ()}
RUN_SIGNAL_OPTIONS = {
    "mqtt": ("topic", "stale_s", "invert"),
    "mqtts": ("topic", "stale_s", "invert"),
    "modbus": ("coil", "input", "invert"),
    "serial": (),
}
PORTS = {"mqtt": 1883, "mqtts": 8883, "modbus": 502, "tcp": 7050, "opc.tcp": 4840}
ON_SERIAL_PORTS = "serial", "gcode"

_ANY_FIELD = f"(?:{'|'.join(TEXT_FIELDS)})"
_BIT = (r"[0-5]?\d{1,4}|6[0-4]\d{3}", "an address from 0 to 64999: the first in a PLC's manual is 0")
_VALUES = {
    "version": (r"3\.1\.1|5", "3.1.1 or 5"),
    "baud": (r"[1-9]\d{2,6}", "a whole number, such as 115200"),
    "unit": (r"1?\d?\d|2[0-4]\d|25[0-5]", "from 0 to 255"),
    "register": (_BIT[0], "an address from 0 to 64999: 40001 in a PLC's manual is 0"),
    "coil": _BIT,
    "input": _BIT,
    "table": ("holding|input", "holding or input"),
    "words": ("high-first|low-first", "high-first or low-first"),
    "topic": (r"[^+#\0]{1,256}", "one topic, with no + or #"),
    "stale_s": (r"\d{1,4}(\.\d+)?", "a number of seconds, or 0 for a signal that is sent only when it changes"),
    "timeout_s": (r"[1-9]\d?(\.\d+)?", "a number of seconds from 1 to 99"),
    "invert": ("true|false", "true or false"),
    "firmware": ("grbl|marlin", "grbl or marlin"),
    "fields": (f"{_ANY_FIELD}(,{_ANY_FIELD}){{0,39}}", f"a list, with commas, from {', '.join(TEXT_FIELDS)}"),
}
"""For each option: the pattern of its value, and the same in words."""


def hide_secrets(text: str) -> str:
    """Blanks whatever stands before a URL's last @, and the value of any parameter that may be a secret."""
    text = re.sub(r"(://|(?=[^/]*:[^/][^@]*@)).*@", r"\1***@", text, count=1)
    return re.sub(r"(?i)((?:pass(?:word|wd)?|pwd?|token|secret|key|auth)=)[^&\s]*", r"\1***", text)


@dataclass(frozen=True, slots=True)
class Address:
    """The parts of the URL of a picker, a broker, an encoder or a run signal."""

    scheme: str
    place: str
    """A host, or a serial device's path."""
    port: int = 0
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    options: dict[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, url: str, encoder: bool = False, run_signal: bool = False) -> "Address":
        """Raises ValueError with the remedy. The URL of an encoder or of a run signal has options of its own."""
        parts = _split(url)
        options = dict(parse_qsl(parts.query, keep_blank_values=True))
        _check_options(parts.scheme, options, encoder, run_signal)
        if parts.scheme in ON_SERIAL_PORTS:
            if parts.netloc or not parts.path:
                raise ValueError(f"a serial port's URL has three slashes, as in {parts.scheme}:///dev/ttyUSB0")
            return cls(parts.scheme, unquote(parts.path), options=options)
        if not parts.hostname or parts.path.strip("/") or parts.fragment:
            raise ValueError(f"write {parts.scheme}://HOST:PORT, and / ? # in a password as %2F %3F %23")
        user = parts.username and unquote(parts.username)
        password = parts.password and unquote(parts.password)
        if user is None and "password_file" in options:
            raise ValueError(f"a password needs a user, as in {parts.scheme}://USER@HOST")
        address = cls(parts.scheme, parts.hostname, parts.port or PORTS[parts.scheme], user, password, options)
        _check_listener(address)
        return address

    @property
    def is_broker(self) -> bool:
        return self.scheme.startswith("mqtt")

    @property
    def serves_many(self) -> bool:
        """Whether several pickers may have this same URL, and be told apart by their names."""
        return self.is_broker or self.scheme == "opc.tcp"

    @property
    def register(self) -> int:
        return int(self.options.get("register", 0))

    @property
    def device(self) -> tuple[str, ...]:
        """The same for all the names of one port, and for all the registers of one PLC."""
        if self.scheme in ON_SERIAL_PORTS:
            return (os.path.realpath(self.place),)
        return str(self), self.options.get("unit", "1")

    def file(self, option: str) -> str | None:
        """The path that an option names, if it is given. Raises LinkError if there is no such file."""
        path = self.options.get(option)
        if path is not None and not Path(path).is_file():
            raise LinkError(f"{self}: its {option}, {path}, does not exist. Correct the path in the URL.")
        return path

    def secret(self, option: str = "password_file") -> str | None:
        """The line in the file that the option names, or else the URL's own password."""
        path = self.file(option)
        if path is None:
            return self.password
        try:
            return Path(path).read_text("utf-8-sig", "replace").rstrip("\r\n")
        except OSError as error:
            raise LinkError(f"{self}: cannot read {path}: {error.strerror}. Let this user read it.") from error

    def __str__(self) -> str:
        if self.scheme in ON_SERIAL_PORTS:
            return self.place
        host = f"[{self.place}]" if ":" in self.place else self.place
        return f"{self.scheme}://{host}:{self.port}"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _split(url: str) -> SplitResult:
    try:
        parts = urlsplit(url)
        _ = parts.port  # reading it checks it
    except ValueError:
        # The original message may quote a piece of the password.
        raise ValueError("the port must be a number, and / ? # in a password are %2F %3F %23") from None
    if parts.scheme not in OPTIONS:
        raise ValueError(
            "write mqtt://HOST:PORT, mqtts://HOST:PORT, modbus://HOST:PORT, tcp://HOST:PORT, opc.tcp://HOST:PORT, "
            "serial:///dev/DEVICE or gcode:///dev/DEVICE"
        )
    return parts


def _check_options(scheme: str, options: dict[str, str], encoder: bool, run_signal: bool) -> None:
    known = OPTIONS[scheme]
    if encoder or run_signal:
        further = ENCODER_OPTIONS if encoder else RUN_SIGNAL_OPTIONS
        if scheme not in further:
            raise ValueError(f"it cannot come over {scheme}://, so write mqtt://, mqtts://, modbus:// or serial://")
        known += further[scheme]
    if options.keys() - known:
        raise ValueError(f"the options of {scheme}:// are {', '.join(known)}")
    for name, (pattern, meaning) in _VALUES.items():
        if name in options and not re.fullmatch(pattern, options[name], re.ASCII):
            raise ValueError(f"{name} is {meaning}")
    if "topic" in known and "topic" not in options:
        raise ValueError(f"{'an encoder' if encoder else 'a run signal'} on {scheme}:// needs ?topic=")
    if encoder and scheme == "modbus" and "register" not in options:
        raise ValueError("an encoder on modbus:// needs ?register=")
    if run_signal and scheme == "modbus" and (("coil" in options) == ("input" in options) or "register" in options):
        raise ValueError("a run signal on modbus:// needs either ?coil= or ?input=, and no register")


def _check_listener(address: Address) -> None:
    """On tcp:// and opc.tcp:// pickline listens, so whatever reaches the port could take picks."""
    options = address.options
    exposed = not is_loopback(address.place)
    if address.scheme == "tcp":
        if address.user is not None:
            raise ValueError("tcp:// has no user or password, but a ?token_file=")
        if exposed and "token_file" not in options:
            raise ValueError("pickline listens at this address, and off loopback it needs a ?token_file=")
    if address.scheme == "opc.tcp":
        has_password = bool(address.password) or "password_file" in options
        if (exposed or address.user is not None) and not (address.user and has_password):
            raise ValueError(
                "pickline listens at this address, and off loopback it needs a user and a password, "
                "as in opc.tcp://USER@HOST:PORT?password_file=FILE"
            )
        if ("cert_file" in options) != ("key_file" in options):
            raise ValueError("cert_file and key_file go together")
