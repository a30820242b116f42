package atomicfile

import (
	"errors"

	"golang.org/x/sys/windows"
)

// busy reports whether an error may mean only that the file is open elsewhere. Go opens files without
// FILE_SHARE_DELETE. Windows then reports a sharing violation for removing or moving one, and
// "access denied" for replacing one, so a real lack of permission is waited for too.
func busy(err error) bool {
	return errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_ACCESS_DENIED)
}
