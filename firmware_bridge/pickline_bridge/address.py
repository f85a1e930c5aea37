"""A link's URL, checked, and with its password kept out of sight."""

import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

_MQTT_OPTIONS = ("version", "password_file")
OPTIONS = {
    "mqtt": _MQTT_OPTIONS,
    "mqtts": (*_MQTT_OPTIONS, "ca_file", "cert_file", "key_file"),
    "serial": ("baud",),
}


def hide_secrets(text: str) -> str:
    """Blanks whatever stands before a URL's last @, and the value of any parameter that may be a secret."""
    text = re.sub(r"(://|(?=[^/]*:[^/][^@]*@)).*@", r"\1***@", text, count=1)
    return re.sub(r"(?i)((?:pass(?:word|wd)?|pwd|token|secret|key|auth)=)[^&\s]*", r"\1***", text)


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
    def parse(cls, url: str) -> "Address":
        """Raises ValueError with the remedy."""
        try:
            parts = urlsplit(url)
            port = parts.port
        except ValueError:
            # The original message may quote a piece of the password.
            raise ValueError("the port must be a number, and / ? # in a password are %2F %3F %23") from None
        if parts.scheme not in OPTIONS:
            raise ValueError("write mqtt://HOST:PORT, mqtts://HOST:PORT or serial:///dev/DEVICE")
        options = dict(parse_qsl(parts.query, keep_blank_values=True))
        if options.keys() - OPTIONS[parts.scheme]:
            raise ValueError(f"the options of {parts.scheme}:// are {', '.join(OPTIONS[parts.scheme])}")
        if options.get("version", "5") not in ("3.1.1", "5"):
            raise ValueError("the MQTT version is 3.1.1 or 5")
        if not re.fullmatch(r"[1-9]\d{2,6}", options.get("baud", "115200")):
            raise ValueError("baud is a whole number, such as 115200")
        if parts.scheme == "serial":
            if parts.netloc or not parts.path:
                raise ValueError("a serial URL has three slashes, as in serial:///dev/ttyUSB0")
            return cls("serial", unquote(parts.path), options=options)
        if not parts.hostname or parts.path.strip("/") or parts.fragment:
            raise ValueError(f"write {parts.scheme}://HOST:PORT, and / ? # in a password as %2F %3F %23")
        user, password = (text and unquote(text) for text in (parts.username, parts.password))
        if user is None and "password_file" in options:
            raise ValueError(f"a password needs a user, as in {parts.scheme}://USER@HOST")
        default_port = 8883 if parts.scheme == "mqtts" else 1883
        return cls(parts.scheme, parts.hostname, port or default_port, user, password, options)

    def __str__(self) -> str:
        return self.place if self.scheme == "serial" else f"{self.scheme}://{self.place}:{self.port}"
