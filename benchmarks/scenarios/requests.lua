-- For wrk. With a file of ids, polls each in turn; without, starts tasks.
local requests, last = {}, 0

function init(args)
  if args[1] then
    for id in io.lines(args[1]) do
      requests[#requests + 1] = wrk.format("GET", "/tasks/" .. id)
    end
  else
    local headers = { ["Content-Type"] = "application/json" }
    requests[1] = wrk.format("POST", "/tasks/noop", headers, '{"due": 0}')
  end
end

function request()
  last = last % #requests + 1
  return requests[last]
end

function done(summary)
  local e = summary.errors
  print(summary.requests, summary.duration, e.status + e.connect + e.read + e.write + e.timeout)
end
