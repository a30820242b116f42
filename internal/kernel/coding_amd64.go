//go:build !purego

package kernel

//go:generate go run -tags tools ./asmgen -coding -out coding_amd64.s -stubs coding_stubs.go -pkg kernel

const hasCodingAssembly = true
