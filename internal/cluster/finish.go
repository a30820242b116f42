package cluster

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"
)

// farewell is a machine's last status, sent directly. Machine 0 also gets its report.
type farewell struct {
	Status status          `json:"status"`
	Report json.RawMessage `json:"report,omitempty"`
}

// lastWords bounds how long a machine that has failed keeps trying to say so.
const lastWords = 3 * time.Second

// Finish says that this machine's nodes are done, and waits until every other machine's
// are too, or it is gone. Until then the others may still need this one's acknowledgements.
// On machine 0 it returns the others' reports, which are JSON, by machine; nil where none came.
func (c *Cluster) Finish(ctx context.Context, report []byte) ([][]byte, error) {
	c.setPhase(finished)
	c.update(func(a *agreement) { a.own().Done = true })
	c.sayFarewell(ctx, report)
	var reports [][]byte
	err := c.until(ctx, func(a *agreement) bool {
		reports = slices.Clone(c.reports)
		return !slices.ContainsFunc(c.others(), func(m int) bool {
			return a.awaitsEnd(m) || c.Machine == 0 && a.live[m] && a.machines[m].Done && reports[m] == nil
		})
	})
	return reports, err
}

// Leave says that this machine has failed. If fatal is not empty, it is why the others must stop too.
// On machine 0 it returns the reports that have come so far.
func (c *Cluster) Leave(fatal string) [][]byte {
	c.setPhase(finished)
	c.update(func(a *agreement) { a.own().Done, a.own().Left, a.own().Fatal = true, true, fatal })
	ctx, cancel := context.WithTimeout(c.ctx, lastWords)
	defer cancel()
	c.sayFarewell(ctx, nil)
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.reports)
}

// Unfinished lists the other machines that died or failed before their nodes were done.
func (c *Cluster) Unfinished() []int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(c.others(), func(m int) bool { return c.agreement.machines[m].Done && !c.agreement.machines[m].Left })
}

func (c *Cluster) sayFarewell(ctx context.Context, report []byte) {
	var senders sync.WaitGroup
	for _, m := range c.others() {
		message := farewell{Status: c.nextStatus()}
		if m == 0 {
			message.Report = report
		}
		senders.Go(func() {
			for tries := 1; !c.Gone(m) && c.ask(ctx, m, farewellProtocol, message, new(bool)) != nil; tries++ {
				// One that is done itself may have got the message, and left before its answer did.
				if tries >= 10 && c.isDone(m) || !pause(ctx, askInterval) {
					return
				}
			}
		})
	}
	senders.Wait()
}

func (c *Cluster) isDone(m int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.agreement.machines[m].Done
}

func (c *Cluster) takeFarewell(m int, f farewell) any {
	c.update(func(*agreement) { c.reports[m] = f.Report })
	c.hear(m, f.Status)
	return true
}
