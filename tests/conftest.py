import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real photos. They are other people's, so the repository does not hold them."""
    if "PICKLINE_DATA" not in os.environ:
        pytest.skip("needs real photos: set PICKLINE_DATA to the folder that holds cyprus-belt")
    return Path(os.environ["PICKLINE_DATA"])
