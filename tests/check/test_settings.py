import codecs

import pytest

from support.projects import write
from torchwise import settings
from torchwise.catalog import problems, say
from torchwise.check.project import Projects
from torchwise.settings import Settings, SettingsError

FULL = """\
[tool.torchwise]  # 设置
select = ["default", "shape"]
ignore = "graph-kept, amp"
exclude = ["./旧代码/"]
python = ".venv/bin/python"
target_torch = "2.10"
gpu-memory = "1.5 gb"
dry-run-seconds = 5
script-arguments = { "train.py" = '--data "C:\\my data" -v', "a/b.py" = ["--lr", 0.1] }
"""


@pytest.mark.parametrize(
    "saved",
    [
        FULL.encode(),
        codecs.BOM_UTF8 + FULL.replace("\n", "\r\n").encode(),
        FULL.encode("utf-16"),
        FULL.encode("gbk"),
        FULL.replace(" = ", "\t=\t").replace("\n", "\r").encode(),
    ],
    ids=["plain", "notepad", "powershell", "gbk", "tabs"],
)
def test_settings_read_the_same_however_they_were_saved(tmp_path, saved):
    write(tmp_path, {"pyproject.toml": saved})
    assert settings.load(str(tmp_path)) == Settings(
        select=("default", "shape"),
        ignore=("graph-kept", "amp"),
        exclude=("旧代码/",),
        python=str(tmp_path / ".venv/bin/python"),
        target_torch="2.10",
        gpu_memory=3 * 2**29,
        dry_run_seconds=5,
        script_arguments={
            str(tmp_path / "train.py"): ("--data", "C:\\my data", "-v"),
            str(tmp_path / "a/b.py"): ("--lr", "0.1"),
        },
    )


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("ignroe = []", "Did you mean `ignore`?"),
        ("select = ['linear-input-sise']", "Did you mean `linear-input-size`?"),
        ("select = 3", "`select` is 3, but needs a list"),
        ("ignore = ['all']", "needs a list of codes"),
        ("target-torch = 2.10", "a version in quotes"),
        ("gpu-memory = 24576", "with its unit"),
        ("gpu-memory = true", "with its unit"),
        ("dry-run = 'no'", "`true` or `false`"),
        ("dry-run-seconds = nan", "seconds"),
        ("script-arguments = { train.py = ['-v'] }", "quoted script names"),
        ("script-arguments = { 'a.py' = 'it\"s' }", "quoted script names"),
        ("select = [", "not valid TOML"),
    ],
)
def test_a_bad_setting_is_named_in_one_line(tmp_path, line, told):
    write(tmp_path, {"pyproject.toml": f"[tool.torchwise]\n{line}\n"})
    with pytest.raises(SettingsError) as raised:
        settings.load(str(tmp_path))
    english, chinese = (say(raised.value.reason, language) for language in ("en", "zh"))
    assert told in english and "\n" not in english
    assert "pyproject.toml" in english and "pyproject.toml" in chinese


def test_a_misnamed_table_is_not_passed_over(tmp_path):
    write(tmp_path, {"pyproject.toml": "[tools.torchwise]\nignore = ['shape']\n"})
    with pytest.raises(SettingsError, match="misnamed-table"):
        settings.load(str(tmp_path))


@pytest.mark.parametrize("text", ["[tool.ruff\n", "[project]\ndependencies = ['torchwise']\n"])
def test_a_file_without_our_table_holds_no_settings(tmp_path, text):
    assert settings.load(str(write(tmp_path, {"pyproject.toml": text}))) is None


def test_the_more_exact_word_decides_what_is_enabled():
    advice = next(each for each in problems() if each.checked and not each.default)
    assert Settings().enabled("cat-size") and not Settings().enabled(advice.code)
    assert not Settings(select=(advice.family,)).enabled(advice.code)
    assert Settings(select=("all",)).enabled(advice.code)
    assert not Settings(select=("dtype",)).enabled("cat-size")
    assert not Settings(ignore=("shape",)).enabled("cat-size")
    assert Settings(select=("cat-size",), ignore=("shape",)).enabled("cat-size")
    assert not Settings(select=("cat-size",), ignore=("cat-size",)).enabled("cat-size")


def test_each_file_gets_the_nearest_settings(tmp_path):
    write(
        tmp_path,
        {
            "pyproject.toml": "[tool.torchwise]\nignore = ['shape']",
            "a/pyproject.toml": "[tool.torchwise]\nignore = ['dtype']",
            "b/pyproject.toml": "[project]",
        },
    )
    projects = Projects()
    assert projects.of_file(str(tmp_path / "a/x/m.py")).settings.ignore == ("dtype",)
    assert projects.of_file(str(tmp_path / "b/m.py")).settings.ignore == ("shape",)


def test_the_root_lies_above_a_package_and_outside_the_environment_around_it(tmp_path):
    inside = "repo/.venv/lib/site-packages/lib/models"
    write(tmp_path, {"x/pkg/__init__.py": "", "x/pkg/sub/__init__.py": "", "repo/setup.py": ""})
    assert Projects().of_folder(str(tmp_path / "x/pkg/sub")).root == str(tmp_path / "x")
    assert Projects().of_folder(str(tmp_path / "repo/tools")).root == str(tmp_path / "repo")
    assert Projects().of_folder(str(tmp_path / inside)).root.endswith("site-packages")
