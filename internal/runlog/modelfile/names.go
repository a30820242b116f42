package modelfile

import (
	"slices"
	"strings"

	"github.com/starling-learn/starling/internal/numeric/flat"
)

// wrappers are the attributes under which PyTorch's wrappers keep a module: DataParallel and its kin, torch.compile,
// sharding, and activation checkpoints. They may wrap a single layer, so they can stand anywhere in a name.
var wrappers = []string{"module", "_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module"}

// unwrap gives the file's tensors the names that they had before the model was wrapped, or
// made a part of another. It leaves a file alone if that already has all the layout's names.
func (f *file) unwrap(layout *flat.Layout) {
	lacks := func(t flat.Tensor) bool {
		_, present := f.entries[t.Name]
		return !present
	}
	if !slices.ContainsFunc(layout.Tensors, lacks) {
		return
	}
	prefix := f.prefixOf(withoutWrappers(layout.Tensors[0].Name))
	ours := map[string]string{} // a user's own learner may have a wrapper's word in its names
	for _, t := range layout.Tensors {
		ours[prefix+withoutWrappers(t.Name)] = t.Name
	}
	renamed := map[string]entry{}
	for name, e := range f.entries {
		if own, known := ours[withoutWrappers(name)]; known {
			name = own
		}
		renamed[name] = e
	}
	if len(renamed) == len(f.entries) { // or else two tensors have become one, and either could be meant
		f.entries = renamed
	}
}

func withoutWrappers(name string) string {
	isWrapper := func(part string) bool { return slices.Contains(wrappers, part) }
	return strings.Join(slices.DeleteFunc(strings.Split(name, "."), isWrapper), ".")
}

// prefixOf returns what stands before a tensor's name in the file, apart from wrappers. Of several, it is the shortest.
func (f *file) prefixOf(tensor string) string {
	var prefixes []string
	for name := range f.entries {
		prefix, found := strings.CutSuffix(withoutWrappers(name), tensor)
		// A prefix ends in a separator, so that 10.weight is not taken for 0.weight.
		if found && (prefix == "" || strings.ContainsAny(prefix[len(prefix)-1:], "._/:-")) {
			prefixes = append(prefixes, prefix)
		}
	}
	if prefixes == nil {
		return ""
	}
	slices.Sort(prefixes) // so that a tie does not go by the map's order
	return slices.MinFunc(prefixes, func(a, b string) int { return len(a) - len(b) })
}
