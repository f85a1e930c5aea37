"""Runs a model on TensorRT 10 or 11.

An engine takes minutes to build. So one that takes any usual size serves photos and trials, and `pickline engines`
adds one that is tuned to a line's own size.
"""

import logging
from pathlib import Path

import tensorrt

from pickline.errors import PicklineError
from pickline.vision.model import Model
from pickline.vision.runtimes.cuda import Cuda
from pickline.vision.runtimes.engine_cache import CachedEngine
from pickline.vision.runtimes.engine_job import EngineJob
from pickline.vision.runtimes.profile import Profile, Shape
from pickline.vision.runtimes.selection import Network
from pickline.vision.runtimes.tensorrt_engine import Engine

log = logging.getLogger(__name__)


def load(model: Model, shape: Shape, threads: int) -> Network:
    cached = _place_of(model, Profile.exactly(shape))
    _require_no_refusal(cached)
    if not cached.path.exists():
        cached = _place_of(model, Profile.around(model, shape))
    if not cached.path.exists():
        _build(model, cached, shape, None)
    return Engine(model, cached.read(), shape, cached)


def ensure(model: Model, shape: Shape, photos: Path | None) -> Path:
    """Builds this shape's own engine if it is missing or damaged. With `photos`, one that exists is checked too."""
    cached = _place_of(model, Profile.exactly(shape))
    if not photos:
        _require_no_refusal(cached)
    _delete_if_damaged(model, _place_of(model, Profile.around(model, shape)), shape)
    _delete_if_damaged(model, cached, shape)
    if photos or not cached.path.exists():
        _build(model, cached, shape, photos)
    return cached.path


def _place_of(model: Model, profile: Profile) -> CachedEngine:
    if int(tensorrt.__version__.split(".")[0]) < 10:
        raise PicklineError(f"This is TensorRT {tensorrt.__version__}. It takes 10 or later, as in JetPack 6.1.")
    return CachedEngine(model, profile, Cuda().gpu, tensorrt.__version__)


def _require_no_refusal(cached: CachedEngine) -> None:
    """Otherwise an engine that failed on a plant's photos would be built again, and pass on drawn pictures."""
    if cached.refusal.exists():
        raise PicklineError(f"{cached.refusal.read_text()}\nTo try this engine again, delete {cached.refusal}.")


def _delete_if_damaged(model: Model, cached: CachedEngine, shape: Shape) -> None:
    if not cached.path.exists():
        return
    try:
        Engine(model, cached.read(), shape, cached)
    except PicklineError:
        cached.path.unlink()


def _build(model: Model, cached: CachedEngine, shape: Shape, photos: Path | None) -> None:
    if not cached.path.exists():
        log.info("Building a TensorRT engine for %s. That takes minutes, once.", model.name)
    EngineJob(model, cached, shape, photos).run()
