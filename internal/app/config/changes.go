package config

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
)

// Reloadable are the sections that a running process can change. A change of any other needs a restart.
var Reloadable = []string{"tables", "groups", "defaults", "lanes", "workers", "gold", "exports", "shares", "watch", "log"}

// NeedRestart lists the keys that differ in next, and that a process with the chosen parts reads only when it starts.
func (c *Config) NeedRestart(next *Config, only Only) []string {
	ignored := slices.Clone(Reloadable)
	if !only.Has(Gateway) {
		ignored = append(ignored, "gateway")
	}
	if !only.Has(Gold) {
		ignored = append(ignored, "schema_registry", "source", "track_a")
	}
	return slices.DeleteFunc(changedKeys("", reflect.ValueOf(*c), reflect.ValueOf(*next)), func(key string) bool {
		section, _, _ := strings.Cut(key, ".")
		return slices.Contains(ignored, section)
	})
}

// changedKeys goes down as far as the values are sections. It never names a map's keys.
func changedKeys(key string, before, after reflect.Value) (keys []string) {
	if reflect.DeepEqual(before.Interface(), after.Interface()) {
		return nil
	}
	for i := 0; before.Kind() == reflect.Struct && i < before.NumField(); i++ {
		if tag, tagged := before.Type().Field(i).Tag.Lookup("yaml"); tagged {
			name, _, _ := strings.Cut(tag, ",")
			keys = append(keys, changedKeys(strings.Trim(key+"."+name, "."), before.Field(i), after.Field(i))...)
		}
	}
	if keys == nil {
		return []string{cmp.Or(key, "the config")}
	}
	return keys
}
