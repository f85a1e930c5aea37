"""Hand-made class-agnostic ONNX models. A piece is whatever has a strong colour, and its embedding is that colour."""

import cv2
import numpy as np
from onnx import helper, numpy_helper, parser

from pickline.vision.card import METADATA_KEY, PIECE, SEAM, UNKNOWN, Card, ShippedExamples
from pickline.vision.examples import CLOSE_UP_SIZE, TaughtPiece

RED = (30, 30, 190)
GREEN = (30, 190, 30)
BLUE = (190, 30, 30)
YELLOW = (30, 190, 190)
PURPLE = (190, 30, 190)
SHIPPED_EXAMPLES = {"brick": [RED], "concrete": [GREEN, (30, 190, 60)], "tile": [BLUE], UNKNOWN: [YELLOW]}
SIDE = 32

_HEAD = '<ir_version: 8, opset_import: ["": 17]>'
_MASK = """
    levels = Cast <to = 1> (pixels)
    planes = Transpose <perm = [0, 3, 1, 2]> (levels)
    most = ReduceMax <axes = [1]> (planes)
    least = ReduceMin <axes = [1]> (planes)
    saturation = Sub (most, least)
    strong = Greater (saturation, limit)
    mask = Cast <to = 1> (strong)
"""
# Each anchor on a piece gives the bounds of the colour within 40 pixels of it.
_DETECTOR = f"""{_HEAD} detector (uint8[1, H, W, 3] pixels) => (float[1, 5, N] output)
<float limit = {{80}}, float one = {{1}}, float half = {{0.5}}, float far = {{4096}}, float sure = {{0.9}},
 int64 across = {{3}}, int64 down = {{2}}, int64[3] columns = {{1, 5, -1}}> {{
    {_MASK}
    ones = Max (mask, one)
    x = CumSum (ones, across)
    y = CumSum (ones, down)
    places = Concat <axis = 1> (x, y)
    backwards = Sub (far, places)
    both = Concat <axis = 1> (places, backwards)
    masked = Mul (both, mask)
    rows = MaxPool <kernel_shape = [1, 81], pads = [0, 40, 0, 40], strides = [1, 4]> (masked)
    reach = MaxPool <kernel_shape = [81, 1], pads = [40, 0, 40, 0], strides = [4, 1]> (rows)
    ends, from_far = Split <axis = 1> (reach)
    firsts = Sub (far, from_far)
    starts = Sub (firsts, one)
    sums = Add (starts, ends)
    centres = Mul (sums, half)
    sizes = Sub (ends, starts)
    on_piece = MaxPool <kernel_shape = [1, 1], strides = [4, 4]> (mask)
    scores = Mul (on_piece, sure)
    anchors = Concat <axis = 1> (centres, sizes, scores)
    output = Reshape (anchors, columns)
}}"""
# What is white is a seam.
_SEGMENTER = f"""{_HEAD} segmenter (uint8[1, H, W, 3] pixels) => (float[1, 3, H, W] output)
<float limit = {{80}}, float white = {{240}}, float zero = {{0}}> {{
    {_MASK}
    belt = Mul (mask, zero)
    piece = Sub (saturation, limit)
    seam = Sub (least, white)
    output = Concat <axis = 1> (belt, piece, seam)
}}"""
_EMBEDDER = f"""{_HEAD} embedder (uint8[1, {SIDE}, {SIDE}, 3] pixels) => (float[1, 8] output)
<float tiny = {{0.001}}> {{
    levels = Cast <to = 1> (pixels)
    colour = ReduceMean <axes = [1, 2], keepdims = 0> (levels)
    grey = ReduceMean <axes = [1]> (colour)
    hue = Sub (colour, grey)
    length = ReduceL2 <axes = [1]> (hue)
    divisor = Max (length, tiny)
    embedding = Div (hue, divisor)
    similarities = MatMul (embedding, examples)
    output = Concat <axis = 1> (similarities, embedding)
}}"""


def write_colour_models(folder):
    """As detector.onnx, segmenter.onnx and embedder.onnx, so that the folder can stand in for the shipped models."""
    agnostic = {"network": "colours", "photo_side": 320, "mm_per_px": None, "smallest_px": 6}
    _write(folder / "detector.onnx", _DETECTOR, Card(materials=(PIECE,), **agnostic))
    _write(folder / "segmenter.onnx", _SEGMENTER, Card(task="segment", materials=(PIECE, SEAM), **agnostic))
    write_embedder(folder / "embedder.onnx")
    return folder


def write_embedder(path, network="mean colour"):
    colours = np.array([colour for each in SHIPPED_EXAMPLES.values() for colour in each], np.float32)
    hues = colours - colours.mean(axis=1, keepdims=True)
    rows = hues / np.linalg.norm(hues, axis=1, keepdims=True)
    counts = {name: len(each) for name, each in SHIPPED_EXAMPLES.items()}
    card = Card(
        task="embed",
        network=network,
        materials=("brick", "concrete", "tile"),
        photo_side=SIDE,
        mm_per_px=None,
        input_size=(SIDE, SIDE),
        min_score=0.6,
        examples=ShippedExamples(counts=counts, temperature=0.02, least_similarity=0.8),
    )
    _write(path, _EMBEDDER, card, numpy_helper.from_array(rows.T.copy(), "examples"))
    return path


def _write(path, text, card, *weights):
    model = parser.parse_model(text)
    model.graph.initializer.extend(weights)
    helper.set_model_props(model, {METADATA_KEY: card.model_dump_json()})
    path.write_bytes(model.SerializeToString())


def plain(colour):
    return np.full((*CLOSE_UP_SIZE, 3), colour, np.uint8)


def piece(material, *colours):
    """With a close-up of each colour."""
    return TaughtPiece.of(material, [plain(colour) for colour in colours])


def photo_of(colours, seed=0, top=120):
    """A 640x320 photo with up to four blocks in a row, and their boxes."""
    image = np.random.default_rng(seed).integers(40, 48, (320, 640, 3), np.uint8)
    boxes = [(40 + 160 * number, top, 100 + 160 * number, top + 60) for number in range(len(colours))]
    for (x0, y0, x1, y1), colour in zip(boxes, colours, strict=True):
        image[y0:y1, x0:x1] += np.uint8(colour) - np.uint8(24)
    return image, boxes


def write_labelled(root, colours, photos=3):
    """A YOLO dataset with outlines. Each photo has one block of each material, which `colours` gives by name."""
    for split, first in (("train", 0), ("valid", 100)):
        (root / split).mkdir(parents=True)
        for seed in range(first, first + photos):
            image, boxes = photo_of(list(colours.values()), seed)
            cv2.imwrite(str(root / split / f"{seed}.png"), image)
            outlines = [np.divide([x0, y0, x1, y0, x1, y1, x0, y1], [640, 320] * 4) for x0, y0, x1, y1 in boxes]
            rows = [" ".join(map(str, [number, *outline])) for number, outline in enumerate(outlines)]
            (root / split / f"{seed}.txt").write_text("\n".join(rows))
    (root / "data.yaml").write_text(f"names: {list(colours)}")
    return root
