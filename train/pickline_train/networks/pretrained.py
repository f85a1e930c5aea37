"""Pretrained networks from timm. They are downloaded on first use."""

import os
from typing import Any

from pickline.errors import PicklineError

RESNET = "resnet50.a1_in1k"
# Of ImageNet's pixels, from 0 to 1, over all three colours.
MEAN = 0.45
DEVIATION = 0.226


def pretrained(name: str, **options: Any) -> Any:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import timm

    try:
        return timm.create_model(name, pretrained=True, **options).eval()
    except RuntimeError as error:
        raise PicklineError(
            f"timm has no weights for {name}. Give one of timm.list_models(pretrained=True)."
        ) from error
    except OSError as error:
        raise PicklineError(f"Cannot fetch timm/{name} from huggingface.co: {error}\nCheck the network.") from error
