-- wrk's script: the same call under each credential in turn.
-- Arguments: credentials file, method, path, body file, text that every reply must hold, then headers' names and values.
local calls, turn, threads = {}, 0, {}
local has_id = false
wrong = 0

function setup(thread)
  threads[#threads + 1] = thread
end

function init(args)
  local body, expected = io.open(args[4]):read("*a"), args[5]
  for line in io.lines(args[1]) do
    local credential, own_path = line:match("(%S+) ?(.*)") -- a line may name a path for its credential
    local headers = { Authorization = "Bearer " .. credential, ["User-Agent"] = "wrk" }
    for at = 6, #args, 2 do
      -- Each agent has its own MCP session, shaped like those that Remit gives.
      headers[args[at]] = args[at + 1]:gsub("{session}", string.format("%032x", #calls))
    end
    if body ~= "" then headers["Content-Type"] = "application/json" end
    calls[#calls + 1] = wrk.format(args[2], own_path ~= "" and own_path or args[3], headers, body ~= "" and body or nil)
  end
  has_id = body:find("{id}", 1, true) ~= nil
  -- wrk hands replies to Lua, which costs time, only if this function exists.
  if expected ~= "" then
    response = function(status, headers, reply)
      if not (reply and reply:find(expected, 1, true)) then wrong = wrong + 1 end
    end
  end
end

function request()
  turn = turn + 1
  local call = calls[turn % #calls + 1]
  if not has_id then return call end
  -- As long as "{id}", so that Content-Length holds; and no session has the same one open twice.
  return (call:gsub("{id}", string.format("%04x", math.floor(turn / #calls) % 65536), 1))
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format('{"replies": %d, "refused": %d, "wrong": %d, "broken": %d, "seconds": %f, "median_ms": %f}\n',
    summary.requests, errors.status, threads[1]:get("wrong"), errors.connect + errors.read + errors.write + errors.timeout,
    summary.duration / 1e6, latency:percentile(50) / 1000))
end
