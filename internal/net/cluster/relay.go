package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/starling-learn/starling/internal/net/transport"
)

// A site without nodes only relays. It has no data, no vote and no results, so the run loses nothing when it dies.
// The machines tell it just enough for it to end with the run, and never their scores or settings.

// relayNews is what a machine tells such a site.
type relayNews struct {
	Roster string `json:"roster"`
	Phase  phase  `json:"phase"`
	Round  int    `json:"round"`
	// Ends is set if the machine's being over shows that the whole run is.
	Ends    bool `json:"ends,omitempty"`
	Stopped bool `json:"stopped,omitempty"`
	Failed  bool `json:"failed,omitempty"`
}

// askRelay has one exchange with a site that only relays. It answers with the fingerprint of its roster.
func (c *Cluster) askRelay(m int) phase {
	progress := Progress{Round: -1}
	if c.Progress != nil { // a machine that pools has none
		progress = c.Progress()
	}
	news := read(c, func(v *majority) relayNews {
		own := v.own()
		// Another's failure counts too, as this machine's last word may be the relay's last.
		fatal := slices.ContainsFunc(v.machines, func(s status) bool { return s.Fatal != "" })
		return relayNews{
			Roster: c.Roster, Phase: own.Phase, Round: progress.Round, Ends: fatal || !own.Left && !own.CutOff,
			Stopped: own.Stop != nil, Failed: fatal || own.Stop != nil && own.Stop.Failed,
		}
	})
	question, _ := json.Marshal(news) // it holds only text, numbers and flags
	roster, err := c.mesh.Ask(c.ctx, m, question)
	if err == nil && string(roster) != c.Roster {
		err = errOtherRoster
	}
	c.update(func(v *majority) {
		p := c.peers[m]
		p.trouble = err
		c.noteStranded()
		if err == nil {
			p.told = news.Phase
		}
		incompatible := errors.Is(err, transport.ErrIncompatible) || errors.Is(err, errOtherRoster)
		if incompatible && v.own().Phase < running && c.mismatch == nil && c.awaitsRelay(m) {
			c.mismatch = MismatchError{fmt.Errorf("%s %w", c.name(m), err)}
		}
	})
	return news.Phase
}

var errOtherRoster = errors.New("has another roster; give all sites the same cluster.sites, and start it again")

// awaitsRelay reports whether the user has not said to go on without a relay.
func (c *Cluster) awaitsRelay(m int) bool { return !slices.Contains(c.Without, m) }

// absentRelays names those that do not answer, with the reasons. The caller holds the lock.
func (c *Cluster) absentRelays() (missing []string) {
	for _, m := range c.Relays {
		if trouble := c.peers[m].trouble; trouble != nil && c.awaitsRelay(m) {
			missing = append(missing, fmt.Sprintf("%s: %v", c.name(m), trouble))
		}
	}
	return missing
}

// relaysKnow reports whether every relay that answers has heard that this machine is over. The caller holds the lock.
func (c *Cluster) relaysKnow() bool {
	unaware := func(m int) bool { return c.peers[m].trouble == nil && c.peers[m].told < over }
	return !slices.ContainsFunc(c.Relays, unaware)
}

// noteStranded is called with the lock held, whenever a question has been answered or has failed.
func (c *Cluster) noteStranded() {
	answers := func(m int) bool { return c.peers[m].trouble == nil }
	c.view.strand(len(c.Through) > 0 && !slices.ContainsFunc(c.Through, answers))
}

// Relay is the part of a site that only relays. Any goroutine may call its methods.
type Relay struct {
	roster string

	mu        sync.Mutex
	state     RelayState
	differing []int
}

// RelayState is what a relay knows of the run.
type RelayState struct {
	// Round is the most that any site's nodes have all done.
	Round int
	// Ended is set once the run is over, and Stopped or Failed if that was early.
	Running, Ended, Stopped, Failed bool
}

// NewRelay takes the fingerprint that the machines have as Options.Roster.
func NewRelay(roster string) *Relay { return &Relay{roster: roster} }

// Answer replies to a machine on the mesh.
func (r *Relay) Answer(machine int, question []byte) []byte {
	var news relayNews
	if json.Unmarshal(question, &news) != nil {
		return []byte(r.roster)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if news.Roster != r.roster { // its run is not this one's
		r.differing = with(r.differing, machine)
		return []byte(r.roster)
	}
	r.differing = without(r.differing, machine)
	switch s := &r.state; {
	case news.Phase == linking || news.Phase == ready: // the next run begins, before this process has left
		*s = RelayState{}
	case news.Phase >= running:
		s.Running = true
		s.Round = max(s.Round, news.Round)
		if news.Phase == over && news.Ends {
			*s = RelayState{Round: s.Round, Ended: true, Stopped: news.Stopped, Failed: news.Failed}
		}
	}
	return []byte(r.roster)
}

// State returns what is known of the run.
func (r *Relay) State() RelayState {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state
}

// Differs reports whether a machine had another roster when it last asked.
func (r *Relay) Differs(machine int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Contains(r.differing, machine)
}
