"""Loads pretrained models through transformers, from Hugging Face or from a folder."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from pickline.errors import PicklineError

SAM = "facebook/sam2.1-hiera-tiny"
SIGLIP = "google/siglip2-base-patch16-224"


def require_transformers() -> None:
    if not find_spec("transformers"):
        raise PicklineError(
            "Labelling needs transformers, which is not installed.\nIn pickline's folder: pip install '.[label]'"
        )


@contextmanager
def loading(name: str) -> Iterator[Any]:
    """Gives the module `transformers`, and turns a model that cannot be had into one message."""
    require_transformers()
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import transformers

    # Both models' own configs draw warnings that a user can do nothing about.
    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    try:
        yield transformers
    except (OSError, ValueError, AttributeError) as error:
        cause = (str(error).strip() or repr(error)).splitlines()[0]
        raise PicklineError(
            f"Cannot load the model {name}: {cause}\nThe first use downloads it from Hugging Face. "
            "With no connection, copy the model's folder here, and give that as --sam or --siglip."
        ) from error


def weights_of(kind: Any, name: str, **options: Any) -> Any:
    """A model that is ready to run, on a GPU if there is one. transformers would leave missing weights random."""
    import torch

    model, report = kind.from_pretrained(name, dtype=torch.float32, output_loading_info=True, **options)
    if report["missing_keys"]:
        raise ValueError(f"it is no {type(model).__name__}, as {len(report['missing_keys'])} weights are missing")
    return model.eval().to("cuda" if torch.cuda.is_available() else "cpu")
