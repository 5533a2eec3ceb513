"""Headless Neovim, set up with nothing but the recipe that the README gives."""

import json
import os
import re
import shutil

import pytest

from support import crashes, marking, tools

RECIPE = (tools.ROOT / "editors" / "neovim.lua").read_text("utf-8")
PRELUDE = """
vim.cmd.edit(arg[1])
local function errors() return vim.diagnostic.get(0, { severity = 'ERROR' }) end
local function wait(what, condition) assert(vim.wait(120000, condition, 100), what) end
local function first_error()
  wait('no diagnostic', function() return #errors() > 0 end)
  local found = errors()[1]
  vim.api.nvim_win_set_cursor(0, { found.lnum + 1, found.col })
  local place = vim.lsp.util.make_position_params(0, 'utf-8')
  local hover = vim.inspect(vim.lsp.buf_request_sync(0, 'textDocument/hover', place, 60000))
  local seen = { code = found.code, line = found.lnum + 1, hover = hover }
  io.stdout:write(vim.json.encode(seen))
end
"""


def lua_blocks(page):
    return re.findall(r"```lua\n(.*?)```", (tools.ROOT / page).read_text("utf-8"), re.DOTALL)


def drive(file, steps):
    """Returns the diagnostic that `first_error` saw."""
    script = file.with_suffix(".lua")
    script.write_text(RECIPE + PRELUDE + steps)
    (file.parent / "pyproject.toml").touch()
    own_state = {f"XDG_{kind}_HOME": str(file.parent / ".nvim") for kind in ("STATE", "CACHE")}
    environment = os.environ | own_state | {"PATH": tools.path_with_torchwise()}
    command = [tools.editor("nvim"), "--clean", "-n", "--headless", "-l", script, file]
    return json.loads(tools.run(*command, cwd=file.parent, env=environment).stdout)


@pytest.mark.parametrize("page", ["README.md", "docs/editors.md"])
def test_pages_give_the_tested_recipe(page):
    assert RECIPE.startswith(lua_blocks(page)[0])


def test_diagnostic_and_its_fix(tmp_path):
    file = tmp_path / "train.py"
    shutil.copy(tools.EXAMPLE, file)
    steps = """
        first_error()
        wait('no fix', function() return errors()[1].user_data.lsp.data.fixes > 0 end)
        local before = vim.b.changedtick
        local function sets_size(action) return action.title:find('in_features') end
        vim.lsp.buf.code_action({ apply = true, filter = sets_size })
        wait('the fix changed nothing', function() return vim.b.changedtick > before end)
        wait('the diagnostic stayed', function() return #errors() == 0 end)
        vim.cmd.write()
    """
    assert drive(file, steps)["code"] == "linear-input-size"
    assert tools.FIXED_EXAMPLE.search(file.read_text())


def test_report_of_torchwise_run_arrives(tmp_path):
    file = tmp_path / "train.py"
    file.write_text(crashes.PROGRAM)
    steps = """
        wait('no server', function() return #vim.lsp.get_clients({ bufnr = 0 }) > 0 end)
        local run = vim.system({ 'torchwise', 'run', arg[1] }, { env = { WIDTH = '57' } }):wait()
        assert(run.code == 1, run.stderr)
        first_error()
    """
    found = drive(file, steps)
    assert (found["code"], found["line"]) == ("linear-input-size", crashes.FAILING_LINE)
    assert "57" in found["hover"]


def test_explain_command_takes_the_selection_else_the_clipboard(tmp_path):
    file = tmp_path / "job.log"
    file.write_text(f"{marking.OUT_OF_MEMORY}\nRuntimeError: {marking.MESSAGE}\n")
    steps = """
        local function shown(command)
          vim.cmd(command)
          local function float() return vim.b.lsp_floating_preview or -1 end
          wait('no explanation', function() return vim.api.nvim_win_is_valid(float()) end)
          local lines = vim.api.nvim_buf_get_lines(vim.api.nvim_win_get_buf(float()), 0, -1, true)
          vim.api.nvim_win_close(float(), true)
          return table.concat(lines, ' ')
        end
        vim.g.loaded_clipboard_provider = 0
        vim.cmd('silent 1,4yank')
        local seen = { shown('6TorchwiseExplain'), shown('TorchwiseExplain') }
        io.stdout:write(vim.json.encode(seen))
    """
    selected, copied = drive(file, steps)
    assert selected.startswith("From the selected text") and "400 features" in selected
    assert ":TorchwiseExplain clipboard" in selected
    assert copied.startswith("From the clipboard") and "memory" in copied
