//go:build unix

package python

import (
	"os"
	"syscall"
	"unsafe"
)

// memory is the room for one vector, in a file that a worker maps too. The file has no
// name, so it goes when the last process that holds it does, however that ends.
type memory struct {
	file   *os.File
	mapped []byte
}

// floats returns the first n values, and makes the room larger if need be. The worker sees that by the file's size.
func (m *memory) floats(n int) (vector []float32, err error) {
	if size := 4 * n; size > len(m.mapped) {
		m.unmap()
		if err := m.file.Truncate(int64(size)); err != nil {
			return nil, err
		}
		m.mapped, err = syscall.Mmap(int(m.file.Fd()), 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
		if err != nil {
			return nil, err
		}
	}
	return unsafe.Slice((*float32)(unsafe.Pointer(unsafe.SliceData(m.mapped))), n), nil
}

func (m *memory) unmap() {
	if m.mapped != nil {
		_ = syscall.Munmap(m.mapped) // it fails only for an address that is not mapped
		m.mapped = nil
	}
}

func (m *memory) close() {
	m.unmap()
	_ = m.file.Close()
}
