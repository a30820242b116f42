package modelfile

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/starling-learn/starling/internal/numeric/flat"
)

// one and two are those numbers as F32, in hex.
const (
	one = "0000803f"
	two = "00000040"
)

// tensor returns a header's entry for a vector.
func tensor(name, kind string, length, from, to int) string {
	return fmt.Sprintf(`%q:{"dtype":%q,"shape":[%d],"data_offsets":[%d,%d]}`, name, kind, length, from, to)
}

// fileOf writes a file as the format's specification says. Its data is given in hex.
func fileOf(t *testing.T, data string, tensors ...string) string {
	t.Helper()
	header := "{" + strings.Join(tensors, ",") + "}"
	content := append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...)
	content, err := hex.AppendDecode(content, []byte(data))
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "m.safetensors")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// layoutOf returns vectors of one length.
func layoutOf(length int, names ...string) *flat.Layout {
	layout := new(flat.Layout)
	for _, name := range names {
		layout.Tensors = append(layout.Tensors, flat.Tensor{Name: name, Shape: []int{length}, Offset: layout.Size, Size: length})
		layout.Size += length
	}
	return layout
}

// The bytes are those that PyTorch has for −2.5, 0.1 and 2⁻²⁴, which is the smallest F16.
func TestEveryFloatTypeIsConverted(t *testing.T) {
	for _, c := range []struct {
		kind, data string
		tenth      float32
	}{
		{"F16", "00c1" + "662e" + "0100", 0.0999755859375},
		{"BF16", "20c0" + "cd3d" + "8033", 0.10009765625},
		{"F32", "000020c0" + "cdcccc3d" + "00008033", 0.1},
		{"F64", "00000000000004c0" + "9a9999999999b93f" + "000000000000703e", 0.1},
	} {
		got, err := Read(fileOf(t, c.data, tensor("w", c.kind, 3, 0, len(c.data)/2)), layoutOf(3, "w"), "m")
		if want := []float32{-2.5, c.tenth, 0x1p-24}; err != nil || !slices.Equal(got, want) {
			t.Errorf("%s gives %v and the error %v, want %v", c.kind, got, err, want)
		}
	}
}

func TestWrappersAndPrefixesAreTakenOff(t *testing.T) {
	for _, pattern := range []string{
		"%s.%s", "module.%s.%s", "_orig_mod.%s.%s", "_orig_mod.module.%s.%s", "model.%s.%s", "student.net.%s.%s",
		"ema_%s.%s", "_fsdp_wrapped_module.%s._checkpoint_wrapped_module.%s", "model.%s._orig_mod.%s",
	} {
		path := fileOf(t, two+one,
			tensor(fmt.Sprintf(pattern, "10", "weight"), "F32", 1, 0, 4),
			tensor(fmt.Sprintf(pattern, "0", "weight"), "F32", 1, 4, 8))
		if got, err := Read(path, layoutOf(1, "0.weight", "10.weight"), "m"); err != nil || !slices.Equal(got, []float32{1, 2}) {
			t.Errorf("%s gives %v and the error %v", pattern, got, err)
		}
	}
}

func TestWhatCouldBeMisreadIsRefused(t *testing.T) {
	w := tensor("w", "F32", 1, 0, 4)
	for want, path := range map[string]string{
		"cover 4 bytes, but it has 404":           fileOf(t, strings.Repeat("00", 400)+one, w),
		`gap of 4 bytes before the tensor "w"`:    fileOf(t, one+two, tensor("w", "F32", 1, 4, 8)),
		`"x" overlaps`:                            fileOf(t, one, w, tensor("x", "F32", 1, 0, 4)),
		"cut short or damaged":                    fileOf(t, one, tensor("w", "F32", 1, -4, 0)),
		"do not fit its shape and type":           fileOf(t, one, tensor("w", "F16", 1, 0, 4)),
		"is I32, and only F16, BF16, F32 and F64": fileOf(t, one, tensor("w", "I32", 1, 0, 4)),
		"too large for float32":                   fileOf(t, "000000000000e07f", tensor("w", "F64", 1, 0, 8)),
		"NaN, infinity":                           fileOf(t, "007c", tensor("w", "F16", 1, 0, 2)),
		`"teacher.w" is not part of the model`: fileOf(t, one+two,
			tensor("student.w", "F32", 1, 0, 4), tensor("teacher.w", "F32", 1, 4, 8)),
		"w is missing": fileOf(t, one+two, tensor("module.w", "F32", 1, 0, 4), tensor("_orig_mod.w", "F32", 1, 4, 8)),
	} {
		if _, err := Read(path, layoutOf(1, "w"), "m"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
}
