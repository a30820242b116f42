package secagg

import (
	"bytes"
	"crypto/ecdh"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// ErrGarbled says that the masks did not cancel, so that the sum is noise.
var ErrGarbled = errors.New("the masks did not cancel, as some client sent a wrong share or upload")

// Request is the server's message to one client.
type Request struct {
	To      int
	Payload []byte
}

// Server is the server's part in one round. Take gives it the answers of a phase, and AskShares, AskUploads,
// AskReveal and Sum each end one, in that order. If one of those fails, the round is over.
type Server struct {
	round Round
	phase phase
	// asked has those whose answer is still to come, after the first phase. answered has those whose answer was sound.
	asked, answered map[int]bool

	probe   *ecdh.PrivateKey // finds public keys with which no secret can be agreed
	signed  map[int][]byte
	keys    map[int]publicKeys
	graph   *graph
	context []byte
	boxes   map[int]map[int][]byte // by receiver, then sender
	sum     Vector
	shares  map[int][]share // by whose secret they are

	sharers, survivors []int // those that answered the second phase, and the third
}

// NewServer returns one that waits for keys.
func NewServer(r Round) (*Server, error) {
	probe, err := ecdh.X25519().GenerateKey(nil)
	return &Server{
		round: r, probe: probe, answered: map[int]bool{}, signed: map[int][]byte{}, keys: map[int]publicKeys{},
		boxes: map[int]map[int][]byte{}, shares: map[int][]share{},
	}, err
}

// Take takes a client's answer in the present phase, and keeps no reference to it.
// After an error the round goes on as if that client had not answered.
func (s *Server) Take(client int, answer []byte) (err error) {
	if s.answered[client] || s.phase != keysPhase && !s.asked[client] {
		return errOutOfTurn
	}
	switch s.phase {
	case keysPhase:
		err = s.takeKeys(client, answer)
	case sharesPhase:
		err = s.takeBoxes(client, answer)
	case uploadPhase:
		err = s.takeUpload(answer)
	default:
		err = s.takeShares(client, answer)
	}
	if err == nil {
		s.answered[client] = true
	}
	return err
}

// endPhase returns those who have answered, in id order.
func (s *Server) endPhase() []int {
	answered := slices.Sorted(maps.Keys(s.answered))
	s.phase++
	s.asked = map[int]bool{}
	s.answered = map[int]bool{}
	return answered
}

func (s *Server) ask(client int, payload []byte) Request {
	s.asked[client] = true
	return Request{client, payload}
}

func (s *Server) takeKeys(client int, answer []byte) error {
	keys, err := s.round.parseKeys(client, answer)
	if err != nil {
		return err
	}
	// One such key would make all of its owner's partners give up.
	for _, key := range []*ecdh.PublicKey{keys.seal, keys.mask} {
		if _, err := s.probe.ECDH(key); err != nil {
			return errors.New("no secret can be agreed with its keys")
		}
	}
	s.keys[client] = keys
	s.signed[client] = bytes.Clone(answer)
	return nil
}

// AskShares makes members of those who sent keys. The terms are whatever else they must all agree on,
// and their vectors are to have so many words and wide numbers.
func (s *Server) AskShares(terms []byte, words, wides int) (requests []Request, err error) {
	members := s.endPhase()
	if err := s.round.enough(len(members), "sent keys"); err != nil {
		return nil, err
	}
	s.graph = newGraph(s.round, members)
	s.context = s.round.context(members, terms)
	s.sum = Vector{Words: make([]uint32, words), Wides: make([]Wide, wides+1)}
	for _, id := range members {
		payload := appendIDs(nil, members)
		for _, partner := range s.graph.partners(id) {
			payload = append(payload, s.signed[partner]...)
		}
		s.boxes[id] = map[int][]byte{}
		requests = append(requests, s.ask(id, append(payload, terms...)))
	}
	return requests, nil
}

func (s *Server) takeBoxes(client int, answer []byte) error {
	partners := s.graph.partners(client)
	if len(answer) != len(partners)*boxSize {
		return errLength
	}
	boxes := bytes.Clone(answer)
	for i, partner := range partners {
		s.boxes[partner][client] = boxes[i*boxSize:][:boxSize]
	}
	return nil
}

// AskUploads passes the sealed shares on.
func (s *Server) AskUploads() (requests []Request, err error) {
	s.sharers = s.endPhase()
	if err := s.round.enough(len(s.sharers), "sent shares"); err != nil {
		return nil, err
	}
	if err := s.checkHolders(s.sharers, "sent shares"); err != nil {
		return nil, err
	}
	for _, id := range s.sharers {
		senders := slices.Sorted(maps.Keys(s.boxes[id]))
		payload := appendIDs(nil, senders)
		for _, sender := range senders {
			payload = append(payload, s.boxes[id][sender]...)
		}
		requests = append(requests, s.ask(id, payload))
	}
	s.boxes = nil
	return requests, nil
}

// checkHolders fails if those who are left hold too few shares of some secret. Nobody is then asked for more.
func (s *Server) checkHolders(left []int, did string) error {
	for _, id := range s.sharers {
		if count := len(among(s.graph.holders(id), left)); count < s.graph.threshold {
			return s.tooFewHolders(id, count, did)
		}
	}
	return nil
}

func (s *Server) tooFewHolders(client, count int, did string) error {
	return fmt.Errorf("%w: %d of those that hold shares of client %d %s, and the threshold is %d",
		ErrTooFew, count, client, did, s.graph.threshold)
}

func (s *Server) takeUpload(answer []byte) error {
	if len(answer) != s.sum.size() {
		return errLength
	}
	s.sum.add(answer)
	return nil
}

// AskReveal settles whose vectors are in the sum.
func (s *Server) AskReveal() (requests []Request, err error) {
	s.survivors = s.endPhase()
	if err := s.graph.checkSurvivors(s.round, s.survivors); err != nil {
		return nil, err
	}
	if err := s.checkHolders(s.survivors, "uploaded"); err != nil {
		return nil, err
	}
	payload := appendIDs(nil, s.survivors)
	for _, id := range s.survivors {
		requests = append(requests, s.ask(id, payload))
	}
	return requests, nil
}

func (s *Server) takeShares(client int, answer []byte) error {
	owners := among(s.graph.holders(client), s.sharers)
	values, err := parseScalars(answer, len(owners))
	if err != nil {
		return err
	}
	for i, owner := range owners {
		s.shares[owner] = append(s.shares[owner], share{client, values[i]})
	}
	return nil
}

// Sum returns the sum of the vectors of those who uploaded, and their ids in order.
func (s *Server) Sum() (sum Vector, of []int, err error) {
	if err := s.round.enough(len(s.endPhase()), "revealed shares"); err != nil {
		return sum, nil, err
	}
	for _, id := range s.sharers {
		if count := len(s.shares[id]); count < s.graph.threshold {
			return sum, nil, s.tooFewHolders(id, count, "revealed them")
		}
	}
	for _, id := range s.sharers {
		masks, err := s.remedy(id)
		if err != nil {
			return sum, nil, err
		}
		s.sum.apply(masks)
	}
	last := len(s.sum.Wides) - 1
	if s.sum.Wides[last] != (Wide{uint64(len(s.survivors))}) {
		return sum, nil, ErrGarbled
	}
	return Vector{s.sum.Words, s.sum.Wides[:last]}, s.survivors, nil
}

// remedy returns the masks that cancel what a client has left in the sum: its own mask if it has uploaded,
// and otherwise those that its partners have applied for it.
func (s *Server) remedy(client int) (masks []mask, err error) {
	secret := combine(s.shares[client][:s.graph.threshold])
	if has(s.survivors, client) {
		own := ownMask(secret)
		own.subtract = true
		return []mask{own}, nil
	}
	key, err := maskKey(secret)
	if err != nil {
		return nil, err
	}
	for _, partner := range among(s.graph.partners(client), s.survivors) {
		m, err := pairMask(s.context, client, partner, key, s.keys[partner].mask)
		if err != nil {
			return nil, err
		}
		masks = append(masks, m)
	}
	return masks, nil
}
