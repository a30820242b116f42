package cluster

import "time"

// outage keeps the links of a site of workers while it reaches no relay to its coordinator.
//
// Such a site never pauses as a minority, so its links would give the coordinator up after the timeout, and drop
// the results that they hold. But if the relays are down, the coordinator has paused, and still waits for those.
type outage struct {
	patience time.Duration // 0 at any other site
	lasted   time.Duration
	hold     time.Duration // left for circuits to be made again, once a relay is back
}

func (o *outage) holdsLinks() bool { return o.hold > 0 }

// followOutage takes the time that has passed since it was last called.
func (j *majority) followOutage(passed time.Duration) {
	o := &j.outage
	o.hold = max(0, o.hold-passed)
	if !j.stranded {
		o.lasted = 0
		return
	}
	before := o.lasted
	o.lasted += passed
	if o.lasted >= o.patience {
		o.hold = 0
		return
	}
	o.hold = j.timeout
	if before < j.timeout && o.lasted >= j.timeout && !j.own().done() {
		j.tell("no relay to the coordinator is in reach; this site pauses for up to %v (network.patience)", o.patience)
	}
}
