//go:build !unix

package python

import (
	"errors"

	"github.com/starling-learn/starling/configs"
)

// Workers rely on inherited descriptors and on process groups. Without those none is made, so the rest is never called.
var errUnsupported = errors.New("a Python learner needs Linux or macOS; on Windows, use WSL")

func spawn(*configs.Config, *questions) (*worker, error)  { return nil, errUnsupported }
func attach(*configs.Config, *questions) (*worker, error) { return nil, errUnsupported }

type process struct{ path string }

func (*process) kill()        {}
func (*process) end()         {}
func (*process) death() error { return errUnsupported }

type memory struct{}

func (*memory) floats(int) ([]float32, error) { return nil, errUnsupported }
func (*memory) close()                        {}
