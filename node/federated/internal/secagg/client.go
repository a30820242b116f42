package secagg

import (
	"crypto/ecdh"
	"errors"
	"fmt"
	"maps"
	"slices"

	"filippo.io/edwards25519"
)

type phase int

const (
	keysPhase phase = iota
	sharesPhase
	uploadPhase
	revealPhase
	over
)

// Client is one client's part in one round. Share, Upload and Reveal answer the server's requests, in that order.
// Each works once, and after an error none does: a second answer could give away what the first has kept back.
type Client struct {
	round Round
	id    int
	next  phase

	sealKey, maskKey *ecdh.PrivateKey
	keySecret, seed  *edwards25519.Scalar

	members  []int
	graph    *graph
	context  []byte
	partners map[int]partner
	held     map[int]held // by whose secrets they are
}

type partner struct {
	agreed  []byte // from the sealing keys
	maskKey *ecdh.PublicKey
}

// NewClient draws fresh secrets, and returns the answer of the first phase.
func NewClient(r Round, id int) (c *Client, keys []byte, err error) {
	c = &Client{
		round: r, id: id, next: sharesPhase, keySecret: randomScalar(), seed: randomScalar(),
		partners: map[int]partner{}, held: map[int]held{},
	}
	if c.sealKey, err = ecdh.X25519().GenerateKey(nil); err != nil {
		return nil, nil, err
	}
	if c.maskKey, err = maskKey(c.keySecret); err != nil {
		return nil, nil, err
	}
	keys, err = r.encodeKeys(id, publicKeys{c.sealKey.PublicKey(), c.maskKey.PublicKey()})
	return c, keys, err
}

// begin starts a phase, and returns the list that its request begins with. The round is over unless that phase succeeds.
func (c *Client) begin(p phase, request []byte) (ids []int, rest []byte, err error) {
	due := c.next
	c.next = over
	if p != due {
		return nil, nil, errOutOfTurn
	}
	return parseIDs(request)
}

// Share returns the sealed shares, and the terms that came with the request. Those point into it.
func (c *Client) Share(request []byte) (boxes, terms []byte, err error) {
	c.members, request, err = c.begin(sharesPhase, request)
	if err != nil {
		return nil, nil, err
	}
	if !has(c.members, c.id) {
		return nil, nil, errors.New("this client is not among its members")
	}
	if err := c.round.enough(len(c.members), "sent keys"); err != nil {
		return nil, nil, err
	}
	c.graph = newGraph(c.round, c.members)
	if terms, err = c.meetPartners(request); err != nil {
		return nil, nil, err
	}
	c.context = c.round.context(c.members, terms)
	holders := c.graph.holders(c.id)
	ofKey := split(c.keySecret, c.graph.threshold, holders)
	ofSeed := split(c.seed, c.graph.threshold, holders)
	for i, holder := range holders {
		shares := held{key: ofKey[i].value, seed: ofSeed[i].value}
		if holder == c.id {
			c.held[c.id] = shares
		} else {
			boxes = shares.seal(boxes, boxCipher(c.partners[holder].agreed, c.context, c.id, holder))
		}
	}
	c.next = uploadPhase
	return boxes, terms, nil
}

// meetPartners reads the partners' keys, and returns what follows them.
func (c *Client) meetPartners(src []byte) (rest []byte, err error) {
	for _, id := range c.graph.partners(c.id) {
		if len(src) < keysSize {
			return nil, errLength
		}
		keys, err := c.round.parseKeys(id, src[:keysSize])
		if err != nil {
			return nil, err
		}
		agreed, err := c.sealKey.ECDH(keys.seal)
		if err != nil {
			return nil, err
		}
		c.partners[id] = partner{agreed, keys.mask}
		src = src[keysSize:]
	}
	return src, nil
}

// UploadSize returns the length of an upload of so many words and wide numbers.
func UploadSize(words, wides int) int { return 4*words + wideSize*(wides+1) }

// Upload masks v, whose words it overwrites, and appends it to dst.
func (c *Client) Upload(dst, request []byte, v Vector) ([]byte, error) {
	senders, boxes, err := c.begin(uploadPhase, request)
	if err != nil {
		return nil, err
	}
	if len(boxes) != len(senders)*boxSize {
		return nil, errLength
	}
	if len(senders)+1 < c.graph.threshold {
		return nil, fmt.Errorf("%w: only %d of this client's partners sent shares", ErrTooFew, len(senders))
	}
	masks := []mask{ownMask(c.seed)}
	for i, id := range senders {
		p, known := c.partners[id]
		if !known {
			return nil, fmt.Errorf("it has shares from client %d, which is no partner", id)
		}
		if c.held[id], err = openBox(boxes[i*boxSize:][:boxSize], boxCipher(p.agreed, c.context, id, c.id)); err != nil {
			return nil, fmt.Errorf("the shares from client %d are damaged, or that client was told of another round", id)
		}
		m, err := pairMask(c.context, c.id, id, c.maskKey, p.maskKey)
		if err != nil {
			return nil, err
		}
		masks = append(masks, m)
	}
	// Every client adds a 1 at the end. The server finds their count there only if it has removed the right masks.
	v.Wides = slices.Concat(v.Wides, []Wide{{1}})
	v.apply(masks)
	c.next = revealPhase
	return v.appendTo(dst), nil
}

// Reveal returns one share for each client whose shares this one holds: of its seed if it has uploaded, or else of its key.
func (c *Client) Reveal(request []byte) (shares []byte, err error) {
	survivors, rest, err := c.begin(revealPhase, request)
	if err != nil {
		return nil, err
	}
	if len(rest) > 0 {
		return nil, errLength
	}
	if !has(survivors, c.id) || len(among(survivors, c.members)) < len(survivors) {
		return nil, errors.New("its list of uploads lacks this client's, or has one that is no member's")
	}
	if err := c.graph.checkSurvivors(c.round, survivors); err != nil {
		return nil, err
	}
	owners := slices.Sorted(maps.Keys(c.held))
	if left := len(among(owners, survivors)); left < c.graph.threshold {
		return nil, fmt.Errorf("%w: only %d of this client's partners uploaded", ErrTooFew, left-1)
	}
	for _, id := range owners {
		if has(survivors, id) {
			shares = append(shares, c.held[id].seed.Bytes()...)
		} else {
			shares = append(shares, c.held[id].key.Bytes()...)
		}
	}
	return shares, nil
}
