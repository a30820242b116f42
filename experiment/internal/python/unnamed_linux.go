package python

import (
	"os"

	"golang.org/x/sys/unix"
)

// unnamedFile returns one that is only in memory. It does not count against /dev/shm, which is small in containers.
func unnamedFile() (*os.File, error) {
	fd, err := unix.MemfdCreate("starling", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	return os.NewFile(uintptr(fd), "shared memory"), nil
}
