package experiment

import "github.com/starling-learn/starling/internal/mode"

// siteSigner implements mode.Signer with the keys of a roster.
type siteSigner struct{ *placement }

// signer returns nil without a roster.
func (p *placement) signer() mode.Signer {
	if len(p.roster) == 0 {
		return nil
	}
	return siteSigner{p}
}

func (s siteSigner) Sign(message []byte) ([]byte, error) { return s.key.Private.Sign(message) }

func (s siteSigner) Verify(node int, message, signature []byte) bool {
	if node < 0 || node >= len(s.places) {
		return false
	}
	public, err := s.roster[s.places[node].Machine].ID.ExtractPublicKey()
	if err != nil {
		return false
	}
	valid, err := public.Verify(message, signature)
	return valid && err == nil
}
