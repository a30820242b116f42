package roster

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/starling-learn/starling/internal/text/textfile"
)

// A key file holds an Ed25519 key as PKCS #8 in PEM, which is also what OpenSSL writes.
const (
	keyBlock   = "PRIVATE KEY"
	maxKeyFile = 16 << 10
)

// Key is a site's private key, and the public id that follows from it.
type Key struct {
	Private crypto.PrivKey
	ID      peer.ID
}

// CreateKey writes a new key that only its owner can read. It fails with fs.ErrExist if the file is there.
func CreateKey(path string) error {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	encoded, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	err = errors.Join(pem.Encode(f, &pem.Block{Type: keyBlock, Bytes: encoded}), f.Sync(), f.Close())
	if err != nil {
		_ = os.Remove(path) // half a key would only be refused the next time
	}
	return err
}

// ReadKey reads a key file. Its errors never quote the file's content.
func ReadKey(path string) (Key, error) {
	text, err := textfile.Read(path, maxKeyFile)
	if err != nil {
		return Key{}, err
	}
	block, _ := pem.Decode([]byte(text))
	if block == nil || block.Type != keyBlock {
		return Key{}, fmt.Errorf("%s is not a site's key, which starts with -----BEGIN %s-----", path, keyBlock)
	}
	parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes) // it is nil if the file is damaged
	private, isEd25519 := parsed.(ed25519.PrivateKey)
	if !isEd25519 {
		return Key{}, fmt.Errorf("%s is damaged, or holds another kind of key than Ed25519", path)
	}
	var key Key
	if key.Private, err = crypto.UnmarshalEd25519PrivateKey(private); err != nil {
		return Key{}, err
	}
	key.ID, err = peer.IDFromPrivateKey(key.Private)
	return key, err
}
