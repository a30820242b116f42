package sweep

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"
)

// folder returns where a cell's run goes if the sweep's folder does not have it yet. More may be added to its name.
func (r *variant) folder(more ...string) string {
	return path.Join(settingFolder(r.cell.Setting), folderName(append(r.cell.assignments(), more...)), r.seedName())
}

func (r *variant) seedName() string { return fmt.Sprint("seed-", r.config.Seed) }

// name is for people.
func (r *variant) name() string {
	if r.cell.text("seed") != "" {
		return r.cell.name()
	}
	return strings.TrimSpace(fmt.Sprint(r.cell.name(), " seed=", r.config.Seed))
}

func (c *cell) name() string {
	return strings.TrimSpace(c.Setting + " " + strings.Join(c.assignments(), " "))
}

func (c *cell) assignments() (all []string) {
	for _, a := range c.Values {
		all = append(all, a.String())
	}
	return all
}

// settingFolder has a prefix, so that no name is that of another file, or one that Windows reserves.
// No two settings differ only in letter case.
func settingFolder(name string) string {
	if name == "" {
		return ""
	}
	return folderName([]string{"setting=" + strings.ReplaceAll(strings.ToLower(name), " ", "_")})
}

// folderName names a cell on any file system. It does not depend on the order of the keys or on the
// other cells, so a sweep that grows finds its runs. A name that had to be changed ends in a hash.
func folderName(assignments []string) string {
	const maxLength = 100
	exact := strings.Join(slices.Sorted(slices.Values(assignments)), ",")
	safe := strings.Map(func(r rune) rune {
		if (r >= 'a' && r <= 'z') || (r >= '0' && r <= '9') || strings.ContainsRune("=,._-", r) {
			return r
		}
		return '_'
	}, strings.ToLower(exact))
	if safe == exact && len(safe) <= maxLength && !strings.HasSuffix(safe, ".") {
		return safe
	}
	hash := sha256.Sum256([]byte(exact))
	return fmt.Sprintf("%.*s-%x", maxLength, safe, hash[:5])
}
