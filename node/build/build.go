// Package build says which build of Lintel this is.
package build

import "runtime/debug"

// Version returns the release, and the commit if the toolchain recorded one.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return release + "+" + setting.Value[:min(len(setting.Value), 12)]
			}
		}
	}
	return release
}
