-- SPDX-License-Identifier: MIT
-- Ends wrk's output with: failures, requests a second, median and 99th percentile in microseconds.
function done(summary, latency)
	local failures = 0

	for _, count in pairs(summary.errors) do
		failures = failures + count
	end
	print(string.format("%d %d %d %d", failures, summary.requests * 1e6 / summary.duration,
		latency:percentile(50), latency:percentile(99)))
end
