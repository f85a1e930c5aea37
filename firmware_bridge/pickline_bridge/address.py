"""A link's URL, checked, and with its password kept out of sight."""

import ipaddress
import os
import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

_MQTT_OPTIONS = ("version", "password_file")
OPTIONS = {
    "mqtt": _MQTT_OPTIONS,
    "mqtts": (*_MQTT_OPTIONS, "ca_file", "cert_file", "key_file"),
    "serial": ("baud",),
    "modbus": ("unit", "register"),
}
ENCODER_OPTIONS = {"mqtt": ("topic",), "mqtts": ("topic",), "modbus": ("table", "words")}
PORTS = {"mqtt": 1883, "mqtts": 8883, "modbus": 502}
_VALUES = {
    "version": (r"3\.1\.1|5", "3.1.1 or 5"),
    "baud": (r"[1-9]\d{2,6}", "a whole number, such as 115200"),
    "unit": (r"1?\d?\d|2[0-4]\d|25[0-5]", "from 0 to 255"),
    "register": (r"[0-5]?\d{1,4}|6[0-4]\d{3}", "an address from 0 to 64999: 40001 in a PLC's manual is 0"),
    "table": ("holding|input", "holding or input"),
    "words": ("high-first|low-first", "high-first or low-first"),
    "topic": (r"[^+#\0]{1,256}", "one topic, with no + or #"),
}


def hide_secrets(text: str) -> str:
    """Blanks whatever stands before a URL's last @, and the value of any parameter that may be a secret."""
    text = re.sub(r"(://|(?=[^/]*:[^/][^@]*@)).*@", r"\1***@", text, count=1)
    return re.sub(r"(?i)((?:pass(?:word|wd)?|pwd?|token|secret|key|auth)=)[^&\s]*", r"\1***", text)


@dataclass(frozen=True, slots=True)
class Address:
    scheme: str
    place: str
    """A host, or a serial device's path."""
    port: int = 0
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    options: dict[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, url: str, encoder: bool = False) -> "Address":
        """Raises ValueError with the remedy."""
        try:
            parts = urlsplit(url)
            port = parts.port
        except ValueError:
            # The original message may quote a piece of the password.
            raise ValueError("the port must be a number, and / ? # in a password are %2F %3F %23") from None
        if parts.scheme not in OPTIONS:
            raise ValueError("write mqtt://HOST:PORT, mqtts://HOST:PORT, modbus://HOST:PORT or serial:///dev/DEVICE")
        options = dict(parse_qsl(parts.query, keep_blank_values=True))
        _check_options(parts.scheme, options, encoder)
        if parts.scheme == "serial":
            if parts.netloc or not parts.path:
                raise ValueError("a serial URL has three slashes, as in serial:///dev/ttyUSB0")
            return cls("serial", unquote(parts.path), options=options)
        if not parts.hostname or parts.path.strip("/") or parts.fragment:
            raise ValueError(f"write {parts.scheme}://HOST:PORT, and / ? # in a password as %2F %3F %23")
        user, password = (text and unquote(text) for text in (parts.username, parts.password))
        if user is None and "password_file" in options:
            raise ValueError(f"a password needs a user, as in {parts.scheme}://USER@HOST")
        return cls(parts.scheme, parts.hostname, port or PORTS[parts.scheme], user, password, options)

    @property
    def is_broker(self) -> bool:
        return self.scheme.startswith("mqtt")

    @property
    def register(self) -> int:
        return int(self.options.get("register", 0))

    @property
    def device(self) -> tuple[str, ...]:
        """The same for all the names of one port, and for all the registers of one PLC."""
        if self.scheme == "serial":
            return (os.path.realpath(self.place),)
        return str(self), self.options.get("unit", "1")

    def __str__(self) -> str:
        return self.place if self.scheme == "serial" else f"{self.scheme}://{self.place}:{self.port}"


def _check_options(scheme: str, options: dict[str, str], encoder: bool) -> None:
    known = OPTIONS[scheme] + (ENCODER_OPTIONS.get(scheme, ()) if encoder else ())
    if options.keys() - known:
        raise ValueError(f"the options of {scheme}:// are {', '.join(known)}")
    for name, (pattern, meaning) in _VALUES.items():
        if name in options and not re.fullmatch(pattern, options[name], re.ASCII):
            raise ValueError(f"{name} is {meaning}")
    needed = "register" if scheme == "modbus" else "topic"
    if encoder and scheme != "serial" and needed not in options:
        raise ValueError(f"an encoder on {scheme}:// needs ?{needed}=")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
