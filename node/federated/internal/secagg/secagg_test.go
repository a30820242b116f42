package secagg

import (
	"bytes"
	"crypto/ed25519"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/cryptotest"

	"gonum.org/v1/gonum/stat/combin"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/golden"
)

// trial is a round between a Server and its Clients, whose answers a test may drop or change.
type trial struct {
	clients, words int
	signer         func(client int) Signer
	// answer sees each answer on its way, and returns nil to drop it.
	answer func(p phase, client int, answer []byte) []byte
	// stop ends the trial when the requests of that phase are made, unless it is the first.
	stop phase
	zero bool // all vectors are

	server   *Server
	members  []*Client
	requests []Request
	asked    phase // the last phase that had requests
	rejected []error
}

func (tr *trial) round(client int) Round {
	r := Round{Seed: 1, Number: 7, Threshold: Threshold(tr.clients)}
	if tr.signer != nil {
		r.Signer = tr.signer(client)
	}
	return r
}

func (tr *trial) vector(client int) Vector {
	v := Vector{Words: make([]uint32, tr.words), Wides: make([]Wide, 1)}
	if !tr.zero {
		random := rand.New(rand.NewPCG(1, uint64(client)))
		for i := range v.Words {
			v.Words[i] = random.Uint32()
		}
		v.Wides[0], _ = WideOf(float64(client) - 50.5)
	}
	return v
}

func (tr *trial) deliver(t testing.TB, p phase, client int, answer []byte, err error) {
	if err != nil {
		t.Fatalf("client %d in phase %d: %v", client, p, err)
	}
	if tr.answer != nil {
		answer = tr.answer(p, client, answer)
	}
	if answer == nil {
		return
	}
	if err := tr.server.Take(client, answer); err != nil {
		tr.rejected = append(tr.rejected, err)
	}
}

func (tr *trial) respond(p phase, r Request) (answer []byte, err error) {
	switch c := tr.members[r.To]; p {
	case sharesPhase:
		answer, _, err = c.Share(r.Payload)
		return answer, err
	case uploadPhase:
		return c.Upload(nil, r.Payload, tr.vector(r.To))
	default:
		return c.Reveal(r.Payload)
	}
}

func (tr *trial) run(t testing.TB) (sum Vector, of []int, err error) {
	if tr.server, err = NewServer(tr.round(0)); err != nil {
		t.Fatal(err)
	}
	for id := range tr.clients {
		c, keys, err := NewClient(tr.round(id), id)
		tr.members = append(tr.members, c)
		tr.deliver(t, keysPhase, id, keys, err)
	}
	askShares := func() ([]Request, error) { return tr.server.AskShares([]byte("terms"), tr.words, 1) }
	for _, ask := range []func() ([]Request, error){askShares, tr.server.AskUploads, tr.server.AskReveal} {
		if tr.requests, err = ask(); err != nil {
			return sum, nil, err
		}
		tr.asked++
		if tr.asked == tr.stop {
			return sum, nil, nil
		}
		for _, r := range tr.requests {
			answer, err := tr.respond(tr.asked, r)
			tr.deliver(t, tr.asked, r.To, answer, err)
		}
	}
	return tr.server.Sum()
}

// expectSum runs the trial, and compares its sum with the plain one of some clients.
func (tr *trial) expectSum(t *testing.T, want []int) {
	t.Helper()
	sum, of, err := tr.run(t)
	if err != nil || !slices.Equal(of, want) {
		t.Fatalf("the sum is of %v, with the error %v; want %v", of, err, want)
	}
	words, wide := make([]uint32, tr.words), 0.0
	for _, id := range want {
		for i, word := range tr.vector(id).Words {
			words[i] += word
		}
		wide += float64(id) - 50.5
	}
	if !slices.Equal(sum.Words, words) || len(sum.Wides) != 1 || sum.Wides[0].Float() != wide {
		t.Error("the sum is not the plain one")
	}
}

// dropping loses each listed client's answers from its phase on.
func dropping(from map[int]phase) func(phase, int, []byte) []byte {
	return func(p phase, client int, answer []byte) []byte {
		if first, drops := from[client]; drops && p >= first {
			return nil
		}
		return answer
	}
}

func TestTheSumIsExactWithAnyDropoutsAboveTheThreshold(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 0))
	for range 25 {
		clients := 2 + random.IntN(8)
		from := map[int]phase{}
		for _, id := range random.Perm(clients)[:random.IntN(clients-Threshold(clients)+1)] {
			from[id] = phase(random.IntN(int(over)))
		}
		want := slices.DeleteFunc(flat.Indices(clients), func(id int) bool {
			first, drops := from[id]
			return drops && first != revealPhase
		})
		(&trial{clients: clients, words: random.IntN(3 * chunk), answer: dropping(from)}).expectSum(t, want)
	}
}

func TestTheSumIsExactOnASparseGraph(t *testing.T) {
	tr := &trial{clients: 64, words: 5, answer: dropping(map[int]phase{3: sharesPhase, 9: uploadPhase, 20: revealPhase})}
	tr.expectSum(t, slices.DeleteFunc(flat.Indices(64), func(id int) bool { return id == 3 || id == 9 }))
	if tr.server.graph.complete() {
		t.Error("the graph is not sparse")
	}
}

func TestBelowTheThresholdNobodyIsAskedForMoreAndNoSecretIsKnown(t *testing.T) {
	for p := range over {
		tr := &trial{clients: 6, words: 3, answer: dropping(map[int]phase{0: p, 2: p, 5: p})}
		sum, _, err := tr.run(t)
		if !errors.Is(err, ErrTooFew) || !strings.Contains(err.Error(), "the threshold is 4") || sum.Words != nil || tr.asked != p {
			t.Errorf("phase %d: got %v after the requests of phase %d, and the error %v", p, sum, tr.asked, err)
		}
		for id, shares := range tr.server.shares {
			if combine(shares).Equal(tr.members[id].seed) == 1 {
				t.Errorf("phase %d: the server has the seed of client %d", p, id)
			}
		}
	}
}

func TestAClientRevealsOneShareOfEachAndOnlyOnce(t *testing.T) {
	tr := &trial{clients: 5, words: 1, stop: revealPhase, answer: dropping(map[int]phase{4: uploadPhase})}
	_, _, _ = tr.run(t)
	c := tr.members[0]
	shares, err := c.Reveal(tr.requests[0].Payload)
	for id, h := range c.held {
		if bytes.Contains(shares, h.key.Bytes()) != (id == 4) || bytes.Contains(shares, h.seed.Bytes()) != (id != 4) {
			t.Errorf("the wrong share of client %d is revealed, with the error %v", id, err)
		}
	}
	if _, err := c.Reveal(appendIDs(nil, []int{0, 1, 2})); !errors.Is(err, errOutOfTurn) {
		t.Errorf("a second request got %v", err)
	}
	for id, list := range map[int][]int{1: {0, 1}, 2: {0, 1, 3}, 3: {0, 1, 3, 9}} {
		if shares, err := tr.members[id].Reveal(appendIDs(nil, list)); err == nil || shares != nil {
			t.Errorf("client %d revealed shares for the uploads %v", id, list)
		}
		if _, err := tr.members[id].Reveal(tr.requests[0].Payload); err == nil {
			t.Errorf("client %d went on after a bad request", id)
		}
	}
}

// chiSquared returns the chance that uniform bytes are spread more unevenly than these.
func chiSquared(data []byte) float64 {
	var counts [256]float64
	for _, b := range data {
		counts[b]++
	}
	expected, statistic := float64(len(data))/256, 0.0
	for _, count := range counts {
		statistic += (count - expected) * (count - expected) / expected
	}
	return distuv.ChiSquared{K: 255}.Survival(statistic)
}

// All vectors are zero, which is as far from uniform as can be.
func TestUploadsAreUniformEvenWithAllThatTheServerLearns(t *testing.T) {
	cryptotest.SetGlobalRandom(t, 1)
	const words = 20_000
	uploads := map[int][]byte{}
	tr := &trial{clients: 5, words: words, zero: true, answer: func(p phase, client int, answer []byte) []byte {
		if p == uploadPhase {
			uploads[client] = answer
			if client == 4 { // it comes too late, so its key is revealed
				return nil
			}
		}
		return answer
	}}
	if _, _, err := tr.run(t); err != nil {
		t.Fatal(err)
	}
	expectUniform := func(what string, encoded []byte) {
		for place := range 4 {
			var column []byte
			for word := range slices.Chunk(encoded[2*wideSize:], 4) {
				column = append(column, word[place])
			}
			if p := chiSquared(column); p < 1e-5 || p > 1-1e-5 {
				t.Errorf("byte %d of %s is not uniform: p = %.2g", place, what, p)
			}
		}
	}
	for id, upload := range uploads {
		expectUniform(fmt.Sprint("upload ", id), upload)
		masks, _ := tr.server.remedy(id)
		for i := range masks {
			masks[i].subtract = masks[i].subtract != (id == 4) // these are to leave its own upload, not its partners'
		}
		v := Vector{Words: make([]uint32, words), Wides: make([]Wide, 2)}
		v.add(upload)
		v.apply(masks)
		expectUniform(fmt.Sprint("upload ", id, " without the masks that the server knows"), v.appendTo(nil))
	}
}

func TestTwoRunsOfOneRoundShareNoSecret(t *testing.T) {
	_, first, _ := NewClient(Round{}, 0)
	_, second, _ := NewClient(Round{}, 0)
	if bytes.Equal(first[1:][:keySize], second[1:][:keySize]) || bytes.Equal(first[1+keySize:], second[1+keySize:]) {
		t.Error("a key is used twice")
	}
}

// site signs for the client with its number.
type site int

func (s site) key() ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{byte(s)}, ed25519.SeedSize))
}
func (s site) Sign(message []byte) ([]byte, error) { return ed25519.Sign(s.key(), message), nil }
func (site) Verify(client int, message, signature []byte) bool {
	return ed25519.Verify(site(client).key().Public().(ed25519.PublicKey), message, signature)
}

func TestKeysMustBeSignedByTheirSiteForThisRoundAndModel(t *testing.T) {
	own := func(client int) Signer { return site(client) }
	(&trial{clients: 3, words: 2, signer: own}).expectSum(t, []int{0, 1, 2})
	for name, change := range map[string]func(*Round){
		"another site":  func(r *Round) { r.Signer = site(9) },
		"no site":       func(r *Round) { r.Signer = nil },
		"another round": func(r *Round) { r.Number++ },
		"another model": func(r *Round) { r.Subject[0]++ },
	} {
		tr := &trial{clients: 3, signer: own, stop: sharesPhase}
		_, _, _ = tr.run(t)
		r := tr.round(1)
		change(&r)
		_, keys, _ := NewClient(r, 1)
		request := bytes.Replace(tr.requests[0].Payload, tr.server.signed[1], keys, 1)
		if _, _, err := tr.members[0].Share(request); err == nil || !strings.Contains(err.Error(), "client 1 are not signed") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestClientsThatWereToldDifferentTermsDoNotUpload(t *testing.T) {
	tr := &trial{clients: 3, stop: sharesPhase}
	_, _, _ = tr.run(t)
	tr.requests[2].Payload = append(tr.requests[2].Payload, '!')
	for _, r := range tr.requests {
		boxes, err := tr.respond(sharesPhase, r)
		tr.deliver(t, sharesPhase, r.To, boxes, err)
	}
	requests, err := tr.server.AskUploads()
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range requests {
		if upload, err := tr.respond(uploadPhase, r); err == nil || upload != nil {
			t.Errorf("client %d has uploaded", r.To)
		}
	}
}

func TestABadAnswerIsADropoutAndAWrongShareIsNoticed(t *testing.T) {
	spoiling := func(at phase, spoil func([]byte) []byte) *trial {
		return &trial{clients: 4, words: 3, answer: func(p phase, client int, answer []byte) []byte {
			if p == at && client == 0 {
				return spoil(answer)
			}
			return answer
		}}
	}
	for p := range revealPhase {
		spoiling(p, func(answer []byte) []byte { return answer[:len(answer)-1] }).expectSum(t, []int{1, 2, 3})
	}
	spoiling(keysPhase, func(keys []byte) []byte {
		clear(keys[1:]) // a point of low order
		return keys
	}).expectSum(t, []int{1, 2, 3})
	_, _, err := spoiling(revealPhase, func(shares []byte) []byte {
		shares[0] ^= 1
		return shares
	}).run(t)
	if !errors.Is(err, ErrGarbled) {
		t.Errorf("got %v", err)
	}
}

func TestTrafficIsWhatARoundSends(t *testing.T) {
	var up int
	tr := &trial{clients: 4, words: 3, answer: func(_ phase, _ int, answer []byte) []byte {
		up += len(answer)
		return answer
	}}
	_, _, _ = tr.run(t)
	if _, want := Traffic(4); up != 4*(want+4*3+wideSize) {
		t.Errorf("the clients sent %d bytes, and each should send %d beside its vector", up, want)
	}
}

// The reference is Lagrange's formula in math/big.
func TestSharesLieOnAPolynomialOfTheThresholdsDegree(t *testing.T) {
	order, _ := new(big.Int).SetString("7237005577332262213973186563042994240857116359379907606001950938285454250989", 10)
	number := func(encoded []byte) *big.Int {
		slices.Reverse(encoded)
		return new(big.Int).SetBytes(encoded)
	}
	secret := randomScalar()
	shares := split(secret, 4, []int{0, 3, 4, 17, 900, 99_999})
	for _, some := range [][]share{shares[:4], shares[2:], shares, shares[:3]} {
		want := new(big.Int)
		for _, s := range some {
			term := number(s.value.Bytes())
			for _, other := range some {
				if other.holder != s.holder {
					term.Mul(term, big.NewInt(int64(other.holder+1)))
					term.Mul(term, new(big.Int).ModInverse(big.NewInt(int64(other.holder-s.holder)), order))
				}
			}
			want.Add(want, term).Mod(want, order)
		}
		got := combine(some)
		if number(got.Bytes()).Cmp(want) != 0 || (got.Equal(secret) == 1) != (len(some) >= 4) {
			t.Errorf("%d shares give %v, and the reference %v", len(some), number(got.Bytes()), want)
		}
	}
}

func TestPartnersAreMutualAndAMajorityOfHoldersIsNeeded(t *testing.T) {
	for _, n := range []int{2, 3, 61, 62, 100, 403} {
		g := newGraph(Round{Threshold: 2}, flat.Indices(n))
		for id := 0; id < n; id += 1 + n/10 {
			partners := g.partners(id)
			if len(slices.Compact(partners)) != Partners(n) || 2*g.threshold <= len(partners)+1 {
				t.Fatalf("of %d, client %d has %d partners and the threshold %d", n, id, len(partners), g.threshold)
			}
			if other := partners[id%len(partners)]; !has(g.partners(other), id) {
				t.Fatalf("of %d, client %d is no partner of its partner %d", n, id, other)
			}
		}
	}
}

func TestARingWithTwoWideGapsIsNotRevealed(t *testing.T) {
	r := Round{Threshold: 501}
	g := newGraph(r, flat.Indices(1000))
	for gap, cut := range map[int]bool{g.reach - 1: false, g.reach: true} {
		err := g.checkSurvivors(r, slices.Concat(g.ring[g.reach:500], g.ring[500+gap:]))
		if errors.Is(err, ErrTooFew) != cut {
			t.Errorf("a second gap of %d gives %v", gap, err)
		}
	}
}

// The holders of a secret are a random sample of the members, so the number of them that drop out is hypergeometric.
func TestThirtyPercentOfDropoutsAlmostNeverLoseASecret(t *testing.T) {
	for n, limit := range map[int]float64{62: 0, 100: 0, 400: 0, 1000: 1e-9, 10_000: 1e-6, 100_000: 1e-5} {
		choose := func(n, k int) float64 { return combin.LogGeneralizedBinomial(float64(n), float64(k)) }
		holders, gone := Partners(n)+1, 3*n/10
		chance := 0.0
		for lost := reach(n) + 1; lost <= min(holders, gone); lost++ {
			chance += float64(n) * math.Exp(choose(gone, lost)+choose(n-gone, holders-lost)-choose(n, holders))
		}
		if chance > limit {
			t.Errorf("a round of %d fails with a chance of up to %.2g", n, chance)
		}
	}
}

func TestWordsNeverWrapAtTheEndsOfTheRange(t *testing.T) {
	const limit Range = 100
	values := []float32{100, -100, 1e-3}
	for _, weights := range [][]float64{{1, math.MaxUint32}, {1, 1, 1}, slices.Repeat([]float64{7}, 100_000)} {
		total := 0.0
		for _, weight := range weights {
			total += weight
		}
		sum := make([]uint32, len(values))
		for _, weight := range weights {
			for i, word := range limit.Encode(values, weight/total) {
				sum[i] += word
			}
		}
		mean := make([]float32, len(values))
		limit.Decode(mean, sum, 1)
		for i, want := range values {
			if math.Abs(float64(mean[i]-want)) > float64(len(weights))*limit.Step()/2+1e-7*math.Abs(float64(want)) {
				t.Errorf("%d clients with %v have the mean %v", len(weights), want, mean[i])
			}
		}
	}
	for _, beyond := range []float32{100.00001, -101, float32(math.NaN()), float32(math.Inf(1))} {
		if i := limit.Outside(append(values, beyond)); i != len(values) {
			t.Errorf("%v: index %d is outside", beyond, i)
		}
	}
}

func TestWideNumbersAddUpWithoutOverflow(t *testing.T) {
	for _, x := range []float64{0, 0.375, -3e38, MaxWide, -MaxWide} {
		w, fits := WideOf(x)
		for range 17 { // doubling gives the sum of MaxClients
			w.add(Vector{Wides: []Wide{w}}.appendTo(nil), false)
		}
		if !fits || w.Float() != x*MaxClients {
			t.Errorf("the sum of %v is %v", x, w.Float())
		}
	}
	for _, x := range []float64{2 * MaxWide, math.NaN()} {
		if _, fits := WideOf(x); fits {
			t.Errorf("%v fits", x)
		}
	}
}

// upTo returns a trial whose requests of a phase are yet to be answered. Its secrets are always the same.
func upTo(t *testing.T, p phase) *trial {
	cryptotest.SetGlobalRandom(t, 1)
	tr := &trial{clients: 3, words: 2, stop: p}
	_, _, _ = tr.run(t)
	return tr
}

// xor changes a sound message, so that the fuzzer gets past its first checks. resize changes its length.
func xor(message, noise []byte, resize int8) []byte {
	changed := append(bytes.Clone(message), make([]byte, 128)...)[:max(0, len(message)+int(resize))]
	for i := range min(len(changed), len(noise)) {
		changed[i] ^= noise[i]
	}
	return changed
}

func addSeeds(f *testing.F) {
	for p := range uint8(over) {
		f.Add(p, []byte{}, int8(0))
		f.Add(p, []byte{}, int8(-1))
		f.Add(p, binary.LittleEndian.AppendUint32(nil, 1<<31), int8(5))
	}
}

func FuzzRequest(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, which uint8, noise []byte, resize int8) {
		p := sharesPhase + phase(which%3)
		tr := upTo(t, p)
		r := tr.requests[0]
		r.Payload = xor(r.Payload, noise, resize)
		answer, err := tr.respond(p, r)
		if err != nil && (answer != nil || tr.members[0].next != over) {
			t.Errorf("the client goes on after %v", err)
		}
		if err != nil && bytes.Equal(r.Payload, tr.requests[0].Payload) {
			t.Error(err)
		}
	})
}

func FuzzAnswer(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, which uint8, noise []byte, resize int8) {
		at := phase(which % uint8(over))
		cryptotest.SetGlobalRandom(t, 1)
		tr := &trial{clients: 3, words: 2, answer: func(p phase, client int, answer []byte) []byte {
			if p == at && client == 0 {
				return xor(answer, noise, resize)
			}
			return answer
		}}
		if at < uploadPhase { // wrong keys or boxes of the right length show only at the partners
			tr.stop = at + 1
		}
		if _, _, err := tr.run(t); err != nil && !errors.Is(err, ErrGarbled) {
			t.Errorf("one bad answer of three gives %v", err)
		}
		if resize != 0 && len(tr.rejected) != 1 {
			t.Errorf("an answer of another length gives %v", tr.rejected)
		}
	})
}

// The file has each client's answer in each phase. Client 1 dropped out before its upload.
func TestAStoredRoundOfVersion1StillSums(t *testing.T) {
	var stored [over][4][]byte
	golden.Load(t, "testdata/version1.json", &stored)
	tr := &trial{clients: 4, words: 3, signer: func(client int) Signer { return site(client) }}
	server, err := NewServer(tr.round(0))
	if err != nil {
		t.Fatal(err)
	}
	askShares := func() ([]Request, error) { return server.AskShares([]byte("terms"), tr.words, 1) }
	ends := []func() ([]Request, error){askShares, server.AskUploads, server.AskReveal}
	for p, answers := range stored {
		for client, answer := range answers {
			if answer != nil {
				err = errors.Join(err, server.Take(client, answer))
			}
		}
		if p < len(ends) {
			_, endErr := ends[p]()
			err = errors.Join(err, endErr)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	sum, _, err := server.Sum()
	if err != nil || sum.Words[2] != tr.vector(0).Words[2]+tr.vector(2).Words[2]+tr.vector(3).Words[2] {
		t.Errorf("got %v, %v", sum, err)
	}
}
