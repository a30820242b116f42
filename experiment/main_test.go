package experiment

import (
	"os"
	"runtime/debug"
	"testing"
)

func TestMain(m *testing.M) {
	// These tests make many tiny runs. With so small a heap, a sixth of their time would go to collecting it.
	debug.SetGCPercent(400)
	os.Exit(m.Run())
}
