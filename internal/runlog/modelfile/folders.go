package modelfile

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// FolderOrder warns that a foreign model may number the labels differently, or returns "". Folders of images that are
// named 0 to 11 become classes in that order here, but torchvision sorts them as text, which puts 10 before 2.
func FolderOrder(data string, labels []string) string {
	asText := slices.Sorted(slices.Values(labels))
	if slices.Equal(asText, labels) || !hasFolderForEach(data, labels) {
		return ""
	}
	at := 0
	for asText[at] == labels[at] {
		at++
	}
	return fmt.Sprintf("output %d of the model is taken for the folder %q, but torchvision sorts folders as text, "+
		"and makes it %q. If the model was trained in that order, set data.classes = %s",
		at, labels[at], asText[at], list(asText, strconv.Quote))
}

// hasFolderForEach reports whether the labels name folders, in dir or in one of its splits.
func hasFolderForEach(dir string, labels []string) bool {
	splits, _ := os.ReadDir(dir) // a file has none
	parents := []string{dir}
	for _, split := range splits {
		parents = append(parents, filepath.Join(dir, split.Name()))
	}
	return slices.ContainsFunc(parents, func(parent string) bool {
		return !slices.ContainsFunc(labels, func(label string) bool {
			info, err := os.Stat(filepath.Join(parent, label))
			return err != nil || !info.IsDir()
		})
	})
}

// list returns values as a TOML array without spaces, which also suits --set.
func list[T any](values []T, text func(T) string) string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = text(v)
	}
	return "[" + strings.Join(texts, ",") + "]"
}
