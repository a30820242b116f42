package experiment_test

const (
	onVirtualLinks = "network.clock=virtual "
	twoRegions     = onVirtualLinks + `network.links=[{from="eu",to="us",latency="40ms"}] `
)

func oneLink(fields string) string { return "network.links=[{" + fields + "}]" }

// linkCases are the keyCases of the table of links.
var linkCases = []keyCase{
	{given: onVirtualLinks, set: oneLink(`from="*",to="*",latency="40ms"`), field: "latency",
		changes: the(plan, clock), keeps: results, says: "a latency of 40ms"},
	{given: onVirtualLinks, set: oneLink(`from="*",to="*",bandwidth="1Mbit"`), field: "bandwidth",
		changes: the(plan, clock), keeps: results, says: "1 Mbit/s on 12 of the 12 routes"},
	{given: onVirtualLinks, set: oneLink(`from=0,to="*",bandwidth="1Mbit",one_way=true`), field: "one_way",
		changes: the(plan), says: "on 3 of the 12 routes"},
	{set: oneLink(`from=9,to=0,latency="1s"`), field: "from", changes: the(refusal), says: "node 9 does not exist"},
	{set: oneLink(`from=0,to=9,latency="1s"`), field: "to", changes: the(refusal), says: "node 9 does not exist"},
	{given: twoRegions, set: `network.regions=[{name="eu"},{name="usa"}]`, field: "name",
		changes: the(refusal), says: `unknown region "us"`},
	{given: twoRegions, set: `network.regions=[{name="eu",nodes=[3]},{name="us"}]`, field: "nodes",
		changes: the(plan), says: `"us" has 0, 1, 2`},
	{set: "network.ping_file=secret", changes: the(refusal), says: "the first row names the regions"},
}
