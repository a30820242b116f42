// Package version says which build of Starling is running.
package version

import (
	"runtime/debug"
	"strings"
)

const module = "github.com/starling-learn/starling"

// String returns the module's version and its commit, as in "v1.2.0 (commit 2f6cc36a91d0, modified)".
// Go records the commit only for a build in a checkout without -buildvcs=false,
// and a build without a version is "devel".
func String() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "devel"
	}
	return describe(info)
}

func describe(info *debug.BuildInfo) string {
	if info.Main.Path != module {
		// Another program uses Starling as a library, so the recorded commit is that program's.
		return dependency(info.Deps)
	}
	settings := map[string]string{}
	for _, s := range info.Settings {
		settings[s.Key] = s.Value
	}
	commit := settings["vcs.revision"]
	if commit == "" && release(&info.Main) == "devel" {
		return "devel (commit not recorded)"
	}
	if commit == "" {
		return release(&info.Main)
	}
	commit = commit[:min(12, len(commit))]
	if settings["vcs.modified"] == "true" {
		commit += ", modified"
	}
	return release(&info.Main) + " (commit " + commit + ")"
}

// dependency returns the version of Starling among the modules that a program uses.
func dependency(modules []*debug.Module) string {
	for _, m := range modules {
		if m.Path == module {
			return release(m)
		}
	}
	return "devel"
}

// release returns the version of a module, or of what replaces it.
func release(m *debug.Module) string {
	if m.Replace != nil {
		m = m.Replace
	}
	if m.Version == "" || m.Version == "(devel)" {
		return "devel"
	}
	return strings.TrimSuffix(m.Version, "+dirty") // the commit is marked instead
}
