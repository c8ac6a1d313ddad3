-- For wrk: each connection pauses between requests, for the milliseconds given after "--".
local pause

function init(args)
  pause = tonumber(args[1])
end

function delay()
  return pause
end
