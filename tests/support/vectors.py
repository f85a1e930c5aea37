from tests.support.board import FIRMWARE

_rows = (line.split(maxsplit=1) for line in (FIRMWARE / "vectors.txt").read_text().splitlines() if line[:1].isalpha())
VECTORS = {name: bytes.fromhex(frame) for name, frame in _rows}
