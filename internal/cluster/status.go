package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
)

const (
	topicName = "starling/status/1"
	// quietTime is the least gap between two of a machine's messages.
	quietTime = 5 * time.Millisecond
)

type topic struct {
	*pubsub.Topic
	*pubsub.Subscription
}

// joinTopic is called before any connection is made, so that gossipsub sees them all.
func (c *Cluster) joinTopic() error {
	router, err := pubsub.NewGossipSub(c.ctx, c.Network.Leader(), pubsub.WithFloodPublish(true))
	if err == nil {
		c.topic.Topic, err = router.Join(topicName)
	}
	if err == nil {
		c.topic.Subscription, err = c.topic.Subscribe(pubsub.WithBufferSize(32 + 4*len(c.Addresses)))
	}
	return err
}

// tick is the usual gap between status messages. It grows with the cluster, as everyone hears everyone.
func (c *Cluster) tick() time.Duration {
	return min(c.Timeout/8, max(250*time.Millisecond, time.Duration(len(c.Addresses))*10*time.Millisecond))
}

func (c *Cluster) startStatus() {
	if len(c.others()) == 0 {
		return
	}
	c.workers.Go(c.publish)
	c.workers.Go(c.listen)
	c.workers.Go(c.countSilence)
	for _, m := range c.others() {
		c.workers.Go(func() { c.stayConnected(m) })
	}
}

func (c *Cluster) nextStatus() status {
	progress := c.Progress()
	c.mu.Lock()
	defer c.mu.Unlock()
	own := c.agreement.own()
	own.Progress = progress
	own.Sequence++
	return *own
}

func (c *Cluster) publish() {
	for pause(c.ctx, quietTime) {
		if message, err := json.Marshal(c.nextStatus()); err == nil {
			_ = c.topic.Publish(c.ctx, message) // another follows
		}
		select {
		case <-c.news:
		case <-time.After(c.tick()):
		case <-c.ctx.Done():
		}
	}
}

func (c *Cluster) listen() {
	for {
		message, err := c.topic.Next(c.ctx)
		if err != nil {
			return
		}
		var s status
		if m, known := c.Network.MachineOf(message.GetFrom()); known && m != c.Machine && json.Unmarshal(message.Data, &s) == nil {
			c.hear(m, s)
		}
	}
}

func (c *Cluster) hear(m int, s status) {
	var notice string
	c.update(func(a *agreement) {
		wasLive := a.live[m]
		if a.hear(m, s); a.live[m] && !wasLive {
			notice = c.name(m) + " is back"
		} else if wasLive && !a.live[m] && s.Fatal == "" {
			notice = c.name(m) + " has failed and left"
		}
		c.silence[m] = 0
	})
	if notice != "" {
		c.Notify(notice)
	}
	if s.Fatal != "" {
		c.Abort(fmt.Errorf("on %s: %s", c.name(m), s.Fatal))
	}
}

// countSilence adds up ticks and does not read the clock, so that being suspended does not make the others look dead.
func (c *Cluster) countSilence() {
	for pause(c.ctx, c.tick()) {
		var fallen []int
		c.update(func(a *agreement) {
			for _, m := range c.others() {
				if c.silence[m] += c.tick(); c.silence[m] > c.Timeout && a.live[m] {
					if a.silent(m); !a.machines[m].Done {
						fallen = append(fallen, m)
					}
				}
			}
		})
		for _, m := range fallen {
			c.Notify(fmt.Sprintf("%s has been silent for %v", c.name(m), c.Timeout))
		}
	}
}

// stayConnected redials a machine, and replaces a connection that has carried nothing for the timeout.
func (c *Cluster) stayConnected(m int) {
	var stale time.Duration
	for gap := 2 * c.tick(); pause(c.ctx, gap); {
		ctx, cancel := context.WithTimeout(c.ctx, c.patience())
		peer, err := c.Network.DialLeader(ctx, m)
		cancel()
		if stale += gap; err != nil || !c.Gone(m) {
			stale = 0
		} else if stale > c.Timeout/2 {
			stale, _ = 0, c.Network.Leader().Network().ClosePeer(peer)
		}
	}
}
