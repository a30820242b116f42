package experiment

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/mode/fleet"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/cluster"
	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/transport/memory"
	"github.com/starling-learn/starling/internal/net/transport/p2p"
	"github.com/starling-learn/starling/internal/runlog"
)

// start takes the run up to the moment when its nodes can go. It changes no earlier run's files until
// every machine has agreed on the round, loaded it, and connected.
// It returns cluster.ErrFinished if there is nothing left to do.
func (r *run) start(ctx context.Context) error {
	hello, err := r.assemble()
	if err != nil {
		return refused(err)
	}
	if r.work.Prepare != nil {
		if err := r.work.Prepare(ctx, r.tell); err != nil {
			return err
		}
	}
	r.origin, err = r.meet(ctx, hello)
	if _, mismatch := errors.AsType[cluster.MismatchError](err); mismatch {
		return refused(err)
	} else if err != nil {
		return err
	}
	if err := r.load(); err != nil {
		return err
	}
	// An empty folder has nothing to lose. Filled now, it can be resumed whenever another machine has begun.
	steps := []func() error{r.commit, func() error { return r.connect(ctx) }}
	if !r.empty {
		slices.Reverse(steps)
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	r.cluster.Begin(r.origin)
	r.tellOrigin()
	return r.noteRosterChanges()
}

// assemble claims the folder and the ports, and makes the nodes.
func (r *run) assemble() (hello cluster.Hello, err error) {
	if r.folder, err = runlog.Claim(r.Out, r.Machine); err != nil {
		return hello, err
	}
	if err := r.checkArrangement(); err != nil {
		return hello, err
	}
	c := r.config
	r.shared = &role.Machine{
		Rounds: r.rounds(), Seed: c.Seed, EvalEvery: c.Eval.Every, RateKey: rateKey(c),
		AbortOnLoss: c.Faults.OnLoss == "abort", Patience: c.Network.Patience,
		Cores: role.NewCores(runtime.GOMAXPROCS(0)), Notify: r.notify, Announce: r.announce, Name: r.name,
		CommonData: c.Data.Partition != "local", OwnTest: r.task.Data.Test.Len() == 0, Private: c.Privacy.On(),
		Duration: c.Duration, Fleet: fleet.New(c, r.nodes),
		Unaligned: r.outline.Unaligned, SaveEvery: c.Log.CheckpointEvery, SaveInterval: saveInterval,
		MachineOf: func(id int) int { return r.places[id].Machine },
		Excluded:  func(id int) bool { return r.cluster.Excluded(r.places[id].Machine) },
	}
	layout := r.memberRecords().Layout()
	for _, id := range r.local {
		n := &role.Node{Machine: r.shared, ID: id, Log: runlog.NewNode(r.Out, r.folderName(id))}
		n.Log.Layout = layout
		r.members = append(r.members, &member{Node: n})
	}
	r.clock = r.newClock()
	hello = cluster.Hello{Settings: r.clusterSettings(), Kernel: kernel.Active()}
	if hello.Holdings, err = r.inspectFolder(); err != nil {
		return hello, err
	}
	if err := r.openGuards(); err != nil {
		return hello, err
	}
	r.cluster = cluster.New(r.clusterOptions(hello), len(r.savers()))
	r.shared.Control = r.cluster
	if err := r.listen(); err != nil {
		return hello, err
	}
	r.monitor.Follow(r.snapshot)
	for _, m := range r.members {
		if m.role, err = r.work.Role(m.Node); err != nil {
			return hello, err
		}
	}
	return hello, nil
}

func (d *draft) checkOptions() error {
	if d.Out == "" {
		return errors.New("a run needs a folder to write to; name one with --out")
	}
	for _, m := range d.Without {
		switch {
		case !d.Resume:
			return errors.New("--without is for going on with an earlier run, so it needs --resume")
		case m < 0 || m >= d.machines:
			return fmt.Errorf("--without names machine %d, but %s lists %d, numbered from 0",
				m, d.membersKey(), d.machines)
		case m == d.Machine:
			return fmt.Errorf("--without names %s, which is this one", d.briefName(m))
		case m == 0 && d.led():
			return fmt.Errorf("--without cannot name %s, which has the coordinator and with it the model; "+
				"put its folder on another computer, and give that one's address in %s", d.briefName(0), d.membersKey())
		}
	}
	return nil
}

// membersKey returns the key that lists the machines.
func (d *draft) membersKey() string {
	if len(d.roster) > 0 {
		return sitesKey
	}
	return "cluster.machines"
}

// meetingOptions returns what the machines need to find each other, and to compare some settings.
func (d *draft) meetingOptions(settings map[string]string) cluster.Options {
	c := d.config
	o := cluster.Options{
		Machine: d.Machine, Without: d.Without, Quorum: quorum(c), Fresh: !d.Resume && quorum(c) == 0,
		OnlyCoordinates: !slices.ContainsFunc(d.local, func(id int) bool { return id < d.nodes }),
		Roster:          d.rosterFingerprint(), Relays: d.relays(), Through: d.through(),
		Timeout: c.Network.Timeout, StartTimeout: c.Cluster.StartTimeout,
		Differences: func(theirs map[string]string) string { return differences(settings, theirs, "there") },
	}
	for m := range d.machines {
		o.Names = append(o.Names, d.machineName(m))
	}
	return o
}

// linklessOptions returns those of a network that has only the mesh.
func (d *draft) linklessOptions() p2p.Options {
	return p2p.Options{
		Places: d.places, Machine: d.Machine, Listen: d.config.Cluster.Listen, Timeout: d.config.Network.Timeout,
		Secret: d.secret, Addresses: d.addresses, Sites: d.roster, Key: d.key.Private,
		Linked: func(int, int) bool { return false },
	}
}

func (r *run) clusterOptions(hello cluster.Hello) cluster.Options {
	c := r.config
	o := r.meetingOptions(hello.Settings)
	o.Led = r.led()
	o.Pooled = r.sites.encoded()
	o.SaveEvery = c.Log.CheckpointEvery
	o.SaveInterval = saveInterval
	o.Progress = r.ownProgress
	o.Activity = r.shared.Cores.Activity
	o.Notify = r.tell
	o.Abort = r.abort
	// Workers cannot run ahead of their coordinator, queries come at their own times, and unaligned nodes never wait.
	setsPace := !r.led() && !r.outline.Unaligned || r.led() && r.Machine == 0 && !r.outline.Measurement
	if setsPace && !r.shared.AbortOnLoss {
		o.Patience = max(c.Network.Patience, time.Nanosecond) // even with no wait, it must say that it is cut off
	}
	coordinatorIsRelayed := r.led() && r.Machine > 0 && len(r.roster) > 0 && !r.roster[0].Address.Exists()
	if coordinatorIsRelayed && !r.outline.Measurement && !r.shared.AbortOnLoss {
		o.RelayPatience = c.Network.Patience
	}
	return o
}

// listen gives every node its link.
func (r *run) listen() (err error) {
	if r.clock != nil {
		r.clock.link(r.members)
		return nil
	}
	var link func(id int) transport.Link
	if overSockets(r.config) {
		o := r.linklessOptions()
		o.Linked = r.work.Linked
		o.Shortcut = r.outline.Unaligned
		o.IdleLinks = r.work.Idle
		o.Judge = r.cluster.Judge
		o.MaxPayload = r.work.MaxPayload
		if r.network, err = r.openNetwork(o); err != nil {
			return err
		}
		link = r.network.Link
	} else {
		links := memory.New(len(r.places))
		link = func(id int) transport.Link { return links[id] }
	}
	for _, m := range r.members {
		m.emulated = transport.Emulate(link(m.ID), r.emulatedLine(m.ID))
		m.Link = m.emulated
	}
	return nil
}

func (r *run) openNetwork(o p2p.Options) (transport.Network, error) {
	if r.simulation != nil {
		return r.simulation.listen(o)
	}
	network, err := p2p.Listen(o)
	if err != nil {
		return nil, err // and not a nil pointer in the interface
	}
	return network, nil
}

// connect brings the links up, and waits until the other machines' are.
// A machine that joins later does not wait: some peers may be dead.
func (r *run) connect(ctx context.Context) error {
	if r.network == nil {
		return nil
	}
	for _, m := range r.members {
		m.Link.Use(slices.Clone(r.work.Peers(m.ID)))
	}
	r.network.Start()
	if r.origin.Rejoin || r.origin.Alone {
		return nil
	}
	if err := r.awaitLinks(ctx); err != nil {
		return err
	}
	return r.cluster.Ready(ctx, r.origin)
}

func (r *run) awaitLinks(ctx context.Context) error {
	limited, cancel := context.WithTimeout(ctx, r.config.Cluster.StartTimeout)
	defer cancel()
	for {
		reminder, cancel := context.WithTimeout(limited, linkReminder)
		err := r.network.Connected(reminder)
		cancel()
		switch {
		case err == nil:
			return nil
		case limited.Err() != nil:
			return fmt.Errorf("after %v (cluster.start_timeout), %w", r.config.Cluster.StartTimeout, err)
		}
		r.tell(fmt.Sprint("still connecting: ", err))
	}
}

func (r *run) tellOrigin() {
	// Where sites come and go, an empty folder is no sign of a loss.
	newcomer := r.empty && (quorum(r.config) > 0 || len(r.roster) > 0)
	switch round := r.origin.Round; {
	case newcomer && r.origin.Rejoin:
		r.tell("joining the run, which is under way")
	case r.outline.Unaligned && r.origin.Rejoin:
		r.tell("rejoining the machines that are running, from round " + span(r.startingRounds()))
	case r.outline.Unaligned && round > 0:
		r.tell("resuming, each node after a round of its own: " + span(r.startingRounds()))
	case r.origin.Rejoin:
		r.tell(fmt.Sprintf("rejoining the machines that are running, from round %d", round))
	case round > 0:
		r.tell(fmt.Sprintf("resuming after round %d", round))
	}
	source := "a neighbour's"
	if r.led() {
		source = "the coordinator's"
	}
	for _, m := range r.members {
		if !m.Modelless {
			continue
		}
		cause := fmt.Sprint("has no checkpoint of round ", r.origin.Round)
		if r.outline.Unaligned {
			cause = "has no checkpoint"
		}
		if newcomer {
			cause = "has no earlier rounds in its folder"
		}
		r.notify(m.Log.Dir, fmt.Sprintf("%s %s, so it takes %s model, and the run is degraded", r.name(m.ID), cause, source))
	}
}
