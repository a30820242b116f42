//go:build !(amd64 || arm64) || purego

package kernel

// Paths lists the paths that this build and processor can run, fastest first.
func Paths() []Path { return []Path{Portable} }

func (*Product) tiled(_, _, _, _ []float32, _ start) { panic(noAssembly) }
