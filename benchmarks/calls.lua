-- wrk's script: the same call under each credential in turn. Arguments: credentials file, method, path, body file.
local calls, turn = {}, 0

function init(args)
  local body = args[4] and io.open(args[4]):read("*a")
  for credential in io.lines(args[1]) do
    local headers = { Authorization = "Bearer " .. credential, Accept = "application/json", ["User-Agent"] = "wrk" }
    if body then headers["Content-Type"] = "application/json" end
    calls[#calls + 1] = wrk.format(args[2], args[3], headers, body)
  end
end

function request()
  turn = turn % #calls + 1
  return calls[turn]
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format('{"replies": %d, "refused": %d, "broken": %d, "seconds": %f, "median_ms": %f}\n',
    summary.requests, errors.status, errors.connect + errors.read + errors.write + errors.timeout,
    summary.duration / 1e6, latency:percentile(50) / 1000))
end
