package runlog

import "strconv"

// SiteOf returns the name of the site that has a node, given its id or its folder's name. It is "" without a roster.
func (members Members) SiteOf(node string) string {
	if len(members) == 0 {
		return ""
	}
	if id, err := strconv.Atoi(node); err == nil {
		for _, m := range members {
			if id < m.Nodes {
				return m.Name
			}
			id -= m.Nodes
		}
	}
	return members[0].Name // it has the coordinator and the client, whose ids follow the rest
}
