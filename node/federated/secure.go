package federated

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/rawfloat"
	"github.com/starling-learn/starling/node/federated/internal/secagg"
)

// Under federated.secure, a client keeps its change after training. Its result has its weight in place of its samples,
// the names of its metrics without their values, and then its keys for package secagg, or nothing if the change is out
// of range. The other phases of that protocol are jobs of their own. Those and their results are a kind and a message.
// Clients train first so that the slow and the diverged, who are the usual dropouts, leave before any mask needs them.
const (
	shareSecrets jobKind = evaluate + 1 + iota
	uploadMasked
	revealShares
	// forgetChange goes to clients that are left out of the sum, and has no result.
	forgetChange
)

// security is the options of secure aggregation.
type security struct {
	Range  secagg.Range
	Signer secagg.Signer // nil without a roster
}

// checkSecure refuses what a secure sum cannot do.
func checkSecure(c *configs.Config, clients int) error {
	f := c.Federated
	switch sampled := floorOf(f.SampleRate, clients); {
	case !f.Secure:
		return nil
	case f.Keep < 1:
		return mode.Blame(c, "federated.keep", "federated.keep = %v cannot be combined with federated.secure, "+
			"since masks must cover every value of a change; remove one of the two", f.Keep)
	case sampled < 2:
		return mode.Blame(c, "federated.secure", "federated.secure needs at least 2 clients in a round, and "+
			"federated.sample_rate = %v of nodes = %d gives 1, whose sum is its own change", f.SampleRate, clients)
	}
	return nil
}

// securityOf returns nil unless the config asks for secure aggregation.
func securityOf(c *configs.Config, site mode.Site) *security {
	if !c.Federated.Secure {
		return nil
	}
	return &security{Range: secagg.Range(c.Federated.SecureRange), Signer: site.Signer}
}

// secureRound returns what all know of the sum of the changes to a model.
func (o *options) secureRound(seed int64, t int, model []float32) secagg.Round {
	return secagg.Round{
		Seed: seed, Number: t, Subject: sha256.Sum256(rawfloat.Bytes(model)),
		Threshold: secagg.Threshold(o.sampled()), Signer: o.Secure.Signer,
	}
}

// terms are what the coordinator tells all members of a sum, as JSON.
type terms struct {
	// Weight is the total of the members'.
	Weight float64 `json:"weight"`
	// Metrics are those that every member has. Each is summed as two wide numbers: weight·value, and weight.
	Metrics []string `json:"metrics"`
}

// parseTerms refuses terms that a client with some weight and metrics cannot be a part of.
func parseTerms(text []byte, weight float64, score learning.Score) (t terms, err error) {
	lacks := func(name string) bool { return score.Value(name) == nil }
	switch {
	case json.Unmarshal(text, &t) != nil:
		return t, errors.New("its terms cannot be read")
	case t.Weight < weight:
		return t, errors.New("its total weight is below this client's own")
	case len(t.Metrics) > len(score) || slices.ContainsFunc(t.Metrics, lacks):
		return t, errors.New("it asks for metrics that this client has not offered")
	}
	return t, nil
}

// newPhaseFrame returns a job or a result of a later phase, with room for a message.
func newPhaseFrame(frame wire.Kind, t int, kind jobKind, size int) *wire.Frame {
	f := wire.New(wire.Header{Kind: frame, Round: t}, jobKindSize+size)
	f.Payload = binary.LittleEndian.AppendUint32(f.Payload, uint32(kind))
	return f
}

// secureTraffic returns the bytes that secure aggregation adds to what a client gets and sends in a round.
func (o *options) secureTraffic() (down, up int) {
	const (
		frames = 3 * (mode.FrameOverhead + jobKindSize)
		texts  = 50 // about that for the terms, or for the name of a loss
	)
	down, up = secagg.Traffic(o.sampled())
	return down + frames + texts, up + frames + texts + secagg.UploadSize(0, 1)
}

// addSecureCosts adds to a plan what secure aggregation takes, and whom it cannot protect.
func addSecureCosts(p *mode.Plan, site mode.Site, o *options) {
	sampled := o.sampled()
	down, up := o.secureTraffic()
	p.MaxPayload += down + up + secagg.UploadSize(0, 2*learning.MaxMetrics)
	// A client holds its change until it uploads, and in memory its keys and shares take a few times their bytes.
	each := 4*int64(o.Model.Layout().Size) + 4*int64(down+up)
	p.Memory += each * int64(min(sampled, len(site.Local)))
	keys := "unsigned"
	if o.Secure.Signer != nil {
		keys = "signed by the sites"
	}
	p.Details = append(p.Details, [2]string{"secure sum", fmt.Sprintf(
		"of at least %d clients, with %d partners each; changes up to ±%v, in steps of %.2g; keys are %s",
		secagg.Threshold(sampled), secagg.Partners(sampled), o.Secure.Range, o.Secure.Range.Step(), keys)})
	p.Notes = append(p.Notes, secureNotes(site, o)...)
}

func secureNotes(site mode.Site, o *options) (notes []string) {
	if site.Machines <= 1 {
		return []string{"federated.secure hides nothing on one machine, where the coordinator and the clients are one process"}
	}
	if o.Secure.Signer == nil {
		notes = append(notes, "under a shared secret the keys of federated.secure are unsigned, so the coordinator "+
			"must be trusted to pass them on as they are; with cluster.sites, each site signs its own")
	}
	if threshold := secagg.Threshold(o.sampled()); site.WithHubs >= threshold-1 {
		notes = append(notes, fmt.Sprintf("a secure sum may have as few as %d clients, and the coordinator's machine has %d "+
			"of its own, so it could work out the change of a client that is the only other one in a sum", threshold, site.WithHubs))
	}
	if o.AskClients {
		notes = append(notes, "federated.secure does not cover evaluations: "+
			"the coordinator gets each client's scores and counts on its own held-out samples")
	}
	return notes
}
