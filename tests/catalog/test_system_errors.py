import pytest

from torchwise.catalog import say, system_error


def test_a_system_error_is_worded_in_the_readers_language(tmp_path):
    with pytest.raises(OSError) as raised:
        (tmp_path / "absent").read_text()
    reason = system_error(raised.value)
    assert say(reason) == raised.value.strerror
    assert say(reason, "zh") == "文件或目录不存在"


def test_an_unlisted_one_keeps_the_systems_words():
    assert system_error(OSError(9999, "Strange")) == "Strange"
    assert system_error(OSError("No number")) == "No number"
