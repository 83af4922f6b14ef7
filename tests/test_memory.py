import pytest

from napari_edgerefine import memory


@pytest.mark.parametrize(
    ("folder", "limit", "usage", "prefix"),
    [
        (".", "memory.max", "memory.current", ""),
        ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
    ],
)
def test_a_container_has_its_limit_less_what_it_cannot_drop(
    tmp_path, monkeypatch, folder, limit, usage, prefix
):
    monkeypatch.setattr(memory, "_CONTROL_GROUP", tmp_path)
    (group := tmp_path / folder).mkdir(exist_ok=True)
    (group / limit).write_text("10000\n")
    (group / usage).write_text("9000\n")
    (group / "memory.stat").write_text(
        f"anon 1\n{prefix}active_file 500\n{prefix}inactive_file 1500\n"
    )
    assert memory.available_bytes() == 3000
    (group / limit).write_text("max\n")
    assert memory.available_bytes() > 10000
