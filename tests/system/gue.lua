-- SPDX-License-Identifier: MIT
-- tshark does not know GUE. This lets it see the packet behind a header without options.
local gue = Proto("gue", "Generic UDP Encapsulation")

function gue.dissector(bytes, packet, tree)
	tree:add(gue, bytes(0, 4))
	DissectorTable.get("ip.proto"):try(bytes(1, 1):uint(), bytes(4):tvb(), packet, tree)
end

DissectorTable.get("udp.port"):add(6080, gue)
