package p2p

import (
	"context"
	"encoding/binary"
	"errors"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/multiformats/go-multistream"

	"github.com/starling-learn/starling/internal/net/wire"
)

// A stream between two sites starts with a request and its response. They are also how two builds tell
// each other their versions, so neither they nor the protocol's name may ever change.
const siteProtocol protocol.ID = "/starling/site"

type request struct {
	Version  uint32
	Kind     requestKind
	From, To uint32 // the nodes of a link or a knock; To is the site that a question to a relay is about
}

type requestKind uint8

const (
	meshRequest requestKind = iota
	linkRequest
	knockRequest
	// presenceRequest asks a relay whether it has a trunk to a site.
	presenceRequest
)

type response struct {
	Version uint32
	Verdict verdict
}

type verdict uint8

const (
	granted verdict = iota
	notYet
	forbidden
	// These answer a presenceRequest. A site has ended if it closed its trunk, and did not just fall silent.
	absent
	ended
)

var errForbidden = errors.New("it does not take that link; do both sites have the same roster and graph?")

func (v verdict) err() error {
	switch v {
	case granted:
		return nil
	case notYet:
		return errNotReady
	case absent:
		return errAbsent
	case ended:
		return errEnded
	}
	return errForbidden
}

// open returns a pipe to a site, if that grants the request.
func (p *plane) open(ctx context.Context, site int, r request) (pipe, error) {
	ctx, cancel := context.WithTimeout(ctx, p.options.dialTimeout())
	defer cancel()
	conn, err := p.reach(ctx, site)
	if err != nil {
		return nil, err
	}
	return openStream(ctx, conn, r)
}

// openStream makes a request on a connection, and returns the pipe if it is granted.
func openStream(ctx context.Context, conn network.Conn, r request) (pipe, error) {
	stream, err := conn.NewStream(ctx)
	if err != nil {
		return nil, err
	}
	opened := sharedConnection{stream}
	keep := context.AfterFunc(ctx, opened.abort)
	r.Version = wire.Version
	var answer response
	negotiating := multistream.NewMSSelect(stream, siteProtocol) // it does not wait for the other end's assent
	err = binary.Write(negotiating, binary.LittleEndian, r)
	if err == nil {
		err = binary.Read(negotiating, binary.LittleEndian, &answer)
	}
	switch {
	case !keep():
		err = ctx.Err()
	case err != nil:
	case answer.Version != wire.Version:
		err = errOtherVersion(int64(answer.Version))
	default:
		err = answer.Verdict.err()
	}
	if err != nil {
		opened.abort()
		return nil, err
	}
	return opened, nil
}

// serveRequest answers a stream that a member has opened. The other end aborts one that is not granted.
func (p *plane) serveRequest(stream network.Stream) {
	opened := sharedConnection{stream}
	site := p.numbers[stream.Conn().RemotePeer()]
	_ = stream.SetDeadline(time.Now().Add(p.options.dialTimeout()))
	var r request
	if binary.Read(stream, binary.LittleEndian, &r) != nil {
		opened.abort()
		return
	}
	answer := response{wire.Version, p.judgeRequest(site, r)}
	if binary.Write(stream, binary.LittleEndian, answer) != nil {
		opened.abort()
		return
	}
	_ = stream.SetDeadline(time.Time{})
	switch {
	case answer.Verdict != granted || r.Kind == presenceRequest:
		_ = stream.Close()
	case r.Kind == meshRequest:
		p.serveMesh(site, opened)
		opened.abort()
	case r.Kind == knockRequest:
		_ = stream.Close()
		p.takeCall(r, nil)
	default:
		p.takeCall(r, opened)
	}
}

func (p *plane) judgeRequest(site int, r request) verdict {
	switch {
	case r.Version != wire.Version:
		return forbidden
	case r.Kind == meshRequest:
		return granted
	case r.Kind == linkRequest || r.Kind == knockRequest:
		return p.judgeCall(site, r)
	case r.Kind == presenceRequest && int64(r.To) < int64(len(p.routes)):
		return p.presence(int(r.To))
	}
	return forbidden
}
