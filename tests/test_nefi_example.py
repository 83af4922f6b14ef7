import runpy
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[1] / "examples" / "refine_nefi_result.py"


def test_a_nefi_result_is_refined_under_its_own_operator():
    pytest.importorskip("nefi")
    outcome, before, after = runpy.run_path(str(EXAMPLE))["main"]()
    assert outcome.accepted
    assert after > before + 1
