package experiment

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/net/roster"
	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/transport/p2p"
)

const (
	// retryGap is the pause between two tries at a machine.
	retryGap = 100 * time.Millisecond
	// redialTime is longer than a site waits between two dials of an address.
	redialTime = 1500 * time.Millisecond
	// afterword is how long a check that has reached all stays, so that the others' checks reach it too.
	afterword = 2 * time.Second
)

// Connect tries every other machine of a cluster for up to a given time, and describes for people to read how each is
// reached, or what is wrong. It returns an error too if any is not. The others must be running, or be in Connect.
func Connect(ctx context.Context, config *configs.Config, o Options, wait time.Duration) (string, error) {
	d, err := newDraft(config, o, nil)
	if err != nil {
		return "", refused(err)
	}
	if d.machines < 2 {
		return "", refused(errors.New("there is nothing to connect to: no other is listed in cluster.sites or cluster.machines"))
	}
	options := d.linklessOptions()
	var lines [][2]string
	network, err := p2p.Listen(options)
	if errors.Is(err, p2p.ErrPortInUse) && !d.anotherHasAddress() {
		return "", refused(errors.New("this site's port is in use, perhaps by its own run, and the others can only dial it; " +
			"run the check at one of them, or stop what holds the port"))
	}
	if errors.Is(err, p2p.ErrPortInUse) {
		lines = append(lines, [2]string{"note", "this site's port is in use, perhaps by its own run, so this check only dials out"})
		options.DialOnly = true
		network, err = p2p.Listen(options)
	}
	if err != nil {
		return "", refused(err)
	}
	defer network.Close()

	d.notice(fmt.Sprintf("trying the others for up to %v", wait))
	outcomes := d.tryAll(ctx, network, wait)
	if ctx.Err() != nil {
		return "", ErrInterrupted
	}
	unreached := 0
	for m, outcome := range outcomes {
		if m == d.machine {
			continue
		}
		if outcome.err != nil {
			unreached++
		}
		lines = append(lines, [2]string{"connect", d.machineName(m) + ": " + d.describeOutcome(m, outcome)})
	}
	if unreached > 0 {
		return formatLines(lines), fmt.Errorf("%d of the %d others cannot be reached; each must be in `starling run` "+
			"or `starling check --connect` at the same time, and --wait gives them longer", unreached, d.machines-1)
	}
	return formatLines(lines), nil
}

func (d *draft) anotherHasAddress() bool {
	own := d.roster[d.machine]
	return slices.ContainsFunc(d.roster, func(s roster.Site) bool { return s.ID != own.ID && s.Address.Exists() })
}

// probe is the outcome of trying one machine.
type probe struct {
	roundTrip time.Duration
	route     p2p.Route
	err       error
}

func (d *draft) tryAll(ctx context.Context, network *p2p.Network, wait time.Duration) []probe {
	limited, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	outcomes := make([]probe, d.machines)
	var trying sync.WaitGroup
	for m := range outcomes {
		if m != d.machine {
			trying.Go(func() {
				outcomes[m] = try(limited, network, m)
				if d.takesDetour(m, outcomes[m]) {
					outcomes[m] = tryAgain(limited, network, m, outcomes[m])
				}
			})
		}
	}
	trying.Wait()
	select {
	case <-time.After(afterword):
	case <-limited.Done():
	}
	network.Linger(limited)
	return outcomes
}

// try keeps at a machine until it answers, or ctx ends. The error is then that of the last whole try.
func try(ctx context.Context, network *p2p.Network, machine int) (outcome probe) {
	for {
		roundTrip, err := network.Ping(ctx, machine)
		if err == nil {
			return probe{roundTrip: roundTrip, route: network.Route(machine)}
		}
		if outcome.err == nil || ctx.Err() == nil {
			outcome.err = err
		}
		if errors.Is(err, transport.ErrIncompatible) {
			return outcome
		}
		select {
		case <-time.After(retryGap):
		case <-ctx.Done():
			return outcome
		}
	}
}

// takesDetour reports whether a site was reached through a relay although it has an address.
func (d *draft) takesDetour(machine int, outcome probe) bool {
	return outcome.err == nil && outcome.route.Relay >= 0 && d.roster[machine].Address.Exists()
}

// tryAgain keeps an outcome unless a later try succeeds too. A site that has just started may show up at a relay
// before its own address has been dialled again.
func tryAgain(ctx context.Context, network *p2p.Network, machine int, earlier probe) probe {
	select {
	case <-time.After(redialTime):
	case <-ctx.Done():
	}
	roundTrip, err := network.Ping(ctx, machine)
	if err != nil {
		return earlier
	}
	return probe{roundTrip: roundTrip, route: network.Route(machine)}
}

func (d *draft) describeOutcome(machine int, outcome probe) string {
	way := "directly"
	switch {
	case errors.Is(outcome.err, transport.ErrIncompatible):
		return fmt.Sprint("not reached: it ", outcome.err)
	case outcome.err != nil:
		return fmt.Sprint("not reached: ", outcome.err)
	case d.takesDetour(machine, outcome):
		way = "through " + d.roster[outcome.route.Relay].Name + " and not at its address"
	case outcome.route.Relay >= 0:
		way = "through " + d.roster[outcome.route.Relay].Name
	}
	return fmt.Sprintf("reached %s, round trip %.1f ms", way, outcome.roundTrip.Seconds()*1000)
}
