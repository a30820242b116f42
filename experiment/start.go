package experiment

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/starling-learn/starling/internal/cluster"
	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/nn"
	"github.com/starling-learn/starling/internal/node"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/transport"
	"github.com/starling-learn/starling/internal/transport/memory"
	"github.com/starling-learn/starling/internal/transport/p2p"
	"github.com/starling-learn/starling/internal/wire"
)

// start takes the run up to the moment when its nodes can go.
func (r *run) start(ctx context.Context) error {
	hello, err := r.assemble()
	if err != nil {
		return refused(err)
	}
	if r.pattern.prepare != nil {
		if err := r.pattern.prepare(ctx, func(message string) { r.notify("", message) }); err != nil {
			return err
		}
	}
	start, err := r.cluster.Meet(ctx, hello)
	if _, mismatch := errors.AsType[cluster.MismatchError](err); mismatch {
		return refused(err)
	} else if err != nil {
		return err
	}
	if err := r.writeTopFiles(); err != nil {
		return err
	}
	if err := r.restore(start); err != nil {
		return err
	}
	if err := r.connect(ctx, start); err != nil {
		return err
	}
	return r.cluster.Ready(ctx, start)
}

// assemble claims the folder and the ports, and makes the nodes. It changes no earlier run's files.
func (r *run) assemble() (hello cluster.Hello, err error) {
	if r.Out == "" {
		return hello, errors.New("a run needs a folder to write to")
	}
	if r.folder, err = runlog.Claim(r.Out, r.Machine); err != nil {
		return hello, err
	}
	c := r.config
	machine := &node.Machine{
		Rounds: r.rounds(), Seed: c.Seed, EvalEvery: c.Eval.Every, AbortOnLoss: c.Faults.OnLoss == "abort",
		Pool: nn.NewPool(runtime.GOMAXPROCS(0)), Notify: r.notify, Name: r.name,
	}
	for _, id := range r.local {
		r.members = append(r.members, &member{Node: &node.Node{Machine: machine, ID: id, Log: runlog.NewNode(r.Out, r.folderName(id))}})
	}
	hello = cluster.Hello{Version: wire.Version, Settings: r.clusterSettings(), Kernel: kernel.Active()}
	if hello.Holdings, err = r.inspectFolder(); err != nil {
		return hello, err
	}
	if err := r.listen(); err != nil {
		return hello, err
	}
	r.cluster = cluster.New(cluster.Options{
		Machine: r.Machine, Addresses: c.Cluster.Machines, Network: r.network, HasCoordinator: r.Machine == 0 && len(r.places) > r.nodes,
		Timeout: c.Network.Timeout, StartTimeout: c.Cluster.StartTimeout, SaveEvery: c.Log.CheckpointEvery, SaveInterval: saveInterval,
		Progress: r.ownProgress, Notify: func(message string) { r.notify("", message) }, Abort: r.abort,
	}, len(r.members))
	machine.Control = r.cluster
	for _, m := range r.members {
		if m.role, err = r.pattern.role(m.Node); err != nil {
			return hello, err
		}
	}
	return hello, nil
}

// listen gives every node its link.
func (r *run) listen() (err error) {
	var link func(id int) transport.Link
	if c := r.config; r.overSockets() {
		r.network, err = p2p.Listen(p2p.Options{
			Secret: r.secret, Places: r.places, Machine: r.Machine, Addresses: r.addresses, Listen: c.Cluster.Listen,
			Linked: r.pattern.linked, IdleLinks: r.pattern.idleLinks, Gone: func(machine int) bool { return r.cluster.Gone(machine) },
			Timeout: c.Network.Timeout, MaxPayload: r.pattern.maxPayload,
		})
		if err != nil {
			return err
		}
		link = r.network.Link
	} else {
		links := memory.New(len(r.places))
		link = func(id int) transport.Link { return links[id] }
	}
	for _, m := range r.members {
		m.Link = transport.Emulate(link(m.ID), r.config.Network.Latency, r.bandwidth)
	}
	return nil
}

func (r *run) restore(start cluster.Start) (err error) {
	for _, m := range r.members {
		if m.Totals, err = m.Log.Begin(start.Round, m.role); err != nil {
			return err
		}
		if r.cluster.Saved(1, m.Log.Checkpoints()...); start.Rejoin {
			m.Rejoined++
		}
	}
	if start.Rejoin {
		r.notify("", fmt.Sprintf("rejoining the machines that are running, from round %d", start.Round))
	} else if start.Round > 0 {
		r.notify("", fmt.Sprintf("resuming after round %d", start.Round))
	}
	return nil
}

// connect brings the links up. A machine that rejoins does not wait for them: some peers may be dead.
func (r *run) connect(ctx context.Context, start cluster.Start) error {
	if r.network == nil {
		return nil
	}
	for _, m := range r.members {
		m.Link.Use(slices.Clone(r.pattern.peers(m.ID)))
	}
	if r.network.Start(); start.Rejoin {
		return nil
	}
	limited, cancel := context.WithTimeout(ctx, r.config.Cluster.StartTimeout)
	defer cancel()
	for {
		reminder, cancel := context.WithTimeout(limited, linkReminder)
		err := r.network.Connected(reminder)
		switch cancel(); {
		case err == nil:
			return nil
		case limited.Err() != nil:
			return fmt.Errorf("after %v (cluster.start_timeout), %w", r.config.Cluster.StartTimeout, err)
		}
		r.notify("", fmt.Sprint("still connecting: ", err))
	}
}
