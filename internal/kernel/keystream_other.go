//go:build !amd64 || purego

package kernel

// Only amd64 has assembly for the key stream.

func (*Keystream) startAssembly(*[16]byte) bool { return false }
func (*Keystream) fillAssembly([]byte)          { panic("kernel: this build has no assembly for a key stream") }
