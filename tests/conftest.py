from pathlib import Path

import pytest

REFERENCE = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of third-party reference data beside the checkout."""
    if not REFERENCE.is_dir():
        pytest.skip("the reference data (../shared) are not beside this checkout")
    return REFERENCE
