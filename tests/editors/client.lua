-- What the scripts in editors.rs share. It works from Neovim 0.7 on.

local PATIENCE = 120000
local client

function start(...)
  local config = { name = 'bfca', cmd = { 'bfca', 'lsp', ... }, root_dir = vim.fn.getcwd() .. '/my project' }
  config.flags = { debounce_text_changes = 0 }
  config.on_exit = function(status) exit_status = status end
  client = vim.lsp.get_client_by_id(vim.lsp.start_client(config))
  await('the server', function() return client.initialized end)
end

function open(name)
  local buffer = vim.fn.bufadd('my project/' .. name)
  vim.api.nvim_set_current_buf(buffer)
  vim.lsp.buf_attach_client(0, client.id)
end

function await(what, test)
  local value
  assert(vim.wait(PATIENCE, function() value = test(); return value end, 50), 'waited in vain for ' .. what)
  return value
end

-- Returns the result, and the error.
function ask(method, parameters)
  parameters.textDocument = { uri = vim.uri_from_bufnr(0) }
  local answers = assert(vim.lsp.buf_request_sync(0, 'textDocument/' .. method, parameters, PATIENCE))
  local answer = answers[client.id] or {}
  return answer.result, answer.error or answer.err
end

local function lines(first, last)
  return { start = { line = first - 1, character = 0 }, ['end'] = { line = last - 1, character = 0 } }
end

-- Each as `LINE:COLUMN LABEL`.
function hints()
  local all = {}
  for _, hint in ipairs(ask('inlayHint', { range = lines(1, 9999) })) do
    table.insert(all, (hint.position.line + 1) .. ':' .. hint.position.character .. ' ' .. hint.label)
  end
  return table.concat(all, '; ')
end

function await_hints(pattern)
  return await('hints like ' .. pattern, function() local all = hints(); return all:find(pattern) and all end)
end

-- An editor with inlay hints is not told of lenses, so this asks the client itself.
function lenses()
  local parameters = { textDocument = { uri = vim.uri_from_bufnr(0) } }
  local all = client.request_sync('textDocument/codeLens', parameters, PATIENCE, 0).result
  return table.concat(vim.tbl_map(function(lens) return lens.command.title end, all), '; ')
end

function hover(line)
  return ask('hover', { position = lines(line, line).start }).contents.value
end

function actions(line)
  return ask('codeAction', { range = lines(line, line), context = { diagnostics = {} } })
end

-- There is none while an analysis runs.
function apply_action(line)
  local action = await('an action', function() return actions(line)[1] end)
  vim.lsp.util.apply_workspace_edit(action.edit, 'utf-16')
end

function await_diagnostic()
  return await('a diagnostic', function() return vim.diagnostic.get(0)[1] end)
end

function say(...)
  io.stdout:write(table.concat({ ... }, ' '), '\n')
end

function run(script)
  local is_done, why = pcall(function()
    dofile(script)
    vim.lsp.stop_client(client.id)
    assert(await('the end', function() return exit_status end) == 0, 'the server failed')
  end)
  io.stderr:write(is_done and '' or tostring(why))
  vim.cmd(is_done and 'qall!' or 'cquit')
end
