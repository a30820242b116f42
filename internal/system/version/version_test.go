package version

import (
	"runtime/debug"
	"testing"
)

func TestDescribe(t *testing.T) {
	checkout := func(modified string) []debug.BuildSetting {
		return []debug.BuildSetting{
			{Key: "vcs.revision", Value: "0123456789abcdef0123456789abcdef01234567"},
			{Key: "vcs.modified", Value: modified},
		}
	}
	starling := func(version string) debug.Module { return debug.Module{Path: module, Version: version} }
	other := debug.Module{Path: "example.org/other", Version: "v9.0.0"}
	library := starling("v1.1.0")
	replaced := starling("v1.0.0")
	replaced.Replace = &debug.Module{Path: "../starling"}

	for want, info := range map[string]debug.BuildInfo{
		"v1.2.0":                                 {Main: starling("v1.2.0")},
		"v1.2.0 (commit 0123456789ab)":           {Main: starling("v1.2.0"), Settings: checkout("false")},
		"v1.2.0 (commit 0123456789ab, modified)": {Main: starling("v1.2.0+dirty"), Settings: checkout("true")},
		"devel (commit 0123456789ab)":            {Main: starling("(devel)"), Settings: checkout("false")},
		"devel (commit not recorded)":            {Main: starling("(devel)")},
		"v1.1.0":                                 {Main: other, Deps: []*debug.Module{&other, &library}, Settings: checkout("true")},
		"devel":                                  {Main: other, Deps: []*debug.Module{&replaced}},
	} {
		if got := describe(&info); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
