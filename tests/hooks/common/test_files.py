import tracemalloc

from hooks.common.files import read_json, write_json


def test_a_large_record_is_written_with_no_copy_of_it_in_memory(tmp_path):
    record = {f"images/{number:08}-é.jpg": number for number in range(50_000)}
    tracemalloc.start()
    try:
        write_json(file := tmp_path / "record.json", record)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert read_json(file) == record
    assert peak < file.stat().st_size / 2
