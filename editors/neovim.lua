vim.lsp.config('torchwise', {
  cmd = { 'torchwise', 'server' },
  filetypes = { 'python' },
  root_markers = { 'pyproject.toml', '.git' },
})
vim.lsp.enable('torchwise')

-- :TorchwiseExplain takes the selected lines, else the newer of the last failure and the clipboard.
vim.api.nvim_create_user_command('TorchwiseExplain', function(call)
  local client = vim.lsp.get_clients({ name = 'torchwise' })[1]
  if not client then -- only a log is open
    local config = vim.tbl_extend('force', vim.lsp.config.torchwise, { root_dir = vim.fn.getcwd() })
    client = vim.lsp.get_client_by_id(assert(vim.lsp.start(config, { attach = false })))
    assert(vim.wait(30000, function() return client.initialized end), 'torchwise did not start')
  end
  local argument = {
    selection = call.range > 0 and table.concat(vim.fn.getline(call.line1, call.line2), '\n') or '',
    clipboard = vim.fn.getreg(vim.fn.has('clipboard') == 1 and '+' or '"'),
    source = call.fargs[1],
  }
  local request = { command = 'torchwise.explain', arguments = { argument } }
  client:request('workspace/executeCommand', request, function(problem, answer)
    if problem then return vim.notify(problem.message, vim.log.levels.ERROR) end
    local lines = vim.split(answer.markdown, '\n')
    for at, other in ipairs(answer.others) do
      table.insert(lines, at + 1, ('%s: `:TorchwiseExplain %s`'):format(other.label, other.kind))
    end
    vim.lsp.util.open_floating_preview(lines, 'markdown', { max_width = 100 })
  end)
end, { desc = 'Explain PyTorch error', range = true, nargs = '?', complete = function() return { 'failure', 'clipboard' } end })
