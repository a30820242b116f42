package configs

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/starling-learn/starling/sharing"
)

// Sharing is the [sharing] table. Package sharing defines the defaults and ranges of its keys.
type Sharing struct {
	Strategy   string    `toml:"strategy" fold:""`
	Averaging  string    `toml:"averaging"`
	Weighting  string    `toml:"weighting" is:"uniform|samples"`
	Alpha      float64   `toml:"alpha"`
	Alphas     []float64 `toml:"alphas"`
	Accumulate string    `toml:"accumulate"`
	Select     string    `toml:"select"`
	LowerBound *float64  `toml:"lower_bound"`
	FullAbove  *float64  `toml:"full_above"`
	Wavelet    string    `toml:"wavelet"` // empty: the strategy's own
	Level      int       `toml:"level"`
	Gamma      float64   `toml:"gamma"`
	Step       float64   `toml:"step"`
	DeadZone   float64   `toml:"dead_zone"`
	Shrink     float64   `toml:"shrink"`
	Gain       float64   `toml:"gain"`

	Synchronous bool `toml:"synchronous"`

	Correction      float64 `toml:"correction" in:"[0,1]"`
	CorrectionDecay float64 `toml:"correction_decay" in:"[0,1]"`
	OuterMomentum   float64 `toml:"outer_momentum" in:"[0,1)"`
	Tracking        bool    `toml:"tracking"`

	Options map[string]any `toml:"options"`
}

// The [sharing] table names no strategy. Which keys a strategy uses, their defaults and their ranges all
// come from its sharing.Definition.

// strategyKeys holds the keys of the built-in strategies by name. Where several strategies have a key,
// it is the first one's.
var strategyKeys = sync.OnceValue(func() map[string]sharing.Key {
	keys := map[string]sharing.Key{}
	for _, name := range slices.Backward(sharing.Names()) {
		definition, _ := sharing.BuiltIn(name) // the name is known
		for _, k := range definition.Keys {
			keys[k.Name] = k
		}
	}
	return keys
})

// strategyTag returns the tags that state the range or the choices of a key of [sharing], and "" for any other key.
func strategyTag(key string) reflect.StructTag {
	name, inTable := strings.CutPrefix(key, "sharing.")
	k := strategyKeys()[name]
	switch {
	case !inTable:
		return ""
	case k.Range != "":
		return reflect.StructTag(fmt.Sprintf(" in:%q", k.Range))
	case k.Choices != nil:
		choices := strings.Join(k.Choices, "|")
		if name == "wavelet" {
			choices = "|" + choices // empty stands for the strategy's own
		}
		return reflect.StructTag(fmt.Sprintf(" is:%q", choices))
	}
	return ""
}

// defaultSharing leaves open the keys whose defaults differ by strategy.
func defaultSharing() Sharing {
	keys := strategyKeys()
	return Sharing{
		Strategy:   "full",
		Weighting:  "uniform",
		Averaging:  keys["averaging"].Default.(string),
		Alpha:      keys["alpha"].Default.(float64),
		Alphas:     slices.Clone(keys["alphas"].Default.([]float64)),
		Accumulate: keys["accumulate"].Default.(string),
		Select:     keys["select"].Default.(string),
		Level:      int(keys["level"].Default.(int64)),
		Gamma:      keys["gamma"].Default.(float64),
		Step:       keys["step"].Default.(float64),
		DeadZone:   keys["dead_zone"].Default.(float64),
		Shrink:     keys["shrink"].Default.(float64),
		Gain:       keys["gain"].Default.(float64),

		Synchronous:     true,
		CorrectionDecay: 0.005,
	}
}

// defaults returns the default of each key of the strategy, and false if that is not built in.
func (s *Sharing) defaults() (map[string]any, bool) {
	definition, err := sharing.BuiltIn(s.Strategy)
	defaults := map[string]any{}
	for _, k := range definition.Keys {
		defaults[k.Name] = k.Default
	}
	return defaults, err == nil
}

// optionDefaults returns those of the defaults whose keys have no field, and so are set in [sharing.options].
func optionDefaults(defaults map[string]any) map[string]any {
	options := maps.Clone(defaults)
	for field := range reflect.TypeFor[Sharing]().Fields() {
		delete(options, field.Tag.Get("toml"))
	}
	return options
}

// resolve fills in the defaults that depend on the strategy, so that a run's config records them.
func (s *Sharing) resolve() {
	defaults, _ := s.defaults()
	// A strategy without one of these keys ignores it, and any valid value will do.
	values := map[string]any{"lower_bound": 0.0, "full_above": 1.0, "wavelet": "haar"}
	maps.Copy(values, defaults)
	s.LowerBound = cmp.Or(s.LowerBound, new(values["lower_bound"].(float64)))
	s.FullAbove = cmp.Or(s.FullAbove, new(values["full_above"].(float64)))
	s.Wavelet = cmp.Or(s.Wavelet, values["wavelet"].(string))

	if options := optionDefaults(defaults); len(options) > 0 {
		maps.Copy(options, s.Options)
		s.Options = options
	}
}

// usesSharing reports whether the strategy reads a key of [sharing]. One that is not built in reads only the options.
func (c *Config) usesSharing(name string) bool {
	if name == "correction_decay" {
		return c.Sharing.Correction > 0
	}
	defaults, builtIn := c.Sharing.defaults()
	if name == "options" {
		takesOptions := !builtIn || len(optionDefaults(defaults)) > 0
		return takesOptions && len(c.Sharing.Options) > 0
	}
	_, isOwn := defaults[name]
	_, isAnyStrategys := strategyKeys()[name]
	return isOwn || !isAnyStrategys
}
