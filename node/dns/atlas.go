package dns

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"lintel/cache/dataset"
	"lintel/node/nap"
)

const atlasInterval = time.Second

// atlas holds the GeoIP database, while the policy has countries. Without one, no client has a country.
type atlas struct {
	mu   sync.RWMutex
	path string
	data *dataset.Data
}

func (a *atlas) countryOf(client netip.Addr) (code [2]byte) {
	a.mu.RLock()
	defer a.mu.RUnlock()
	if a.data != nil && a.data.Kind() == dataset.GeoIP {
		code, _ = a.data.Country(client)
	}
	return code
}

// open maps the file at path, unless it has, or with "" none. Only one goroutine may call it.
func (a *atlas) open(path string) (err error) {
	if path == a.path && (a.data == nil || a.data.Err() == nil && !a.data.Changed(time.Now())) {
		return nil
	}
	var data *dataset.Data
	if path != "" {
		if data, err = dataset.Map(path); err != nil {
			path = ""
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.data != nil {
		a.data.Close()
	}
	a.path, a.data = path, data
	return err
}

func (d *Directory) followGeoIP(ctx context.Context) {
	for going, failing := true, false; going; going = nap.For(ctx, atlasInterval) {
		var (
			path string
			err  error
		)
		if len(d.Zone().countries) > 0 {
			path, err = d.config.GeoIPFile()
		}
		if err == nil {
			err = d.atlas.open(path)
		}
		if err != nil && !failing {
			d.config.Log.Warn("DNS cannot read the GeoIP database", "error", err)
		}
		failing = err != nil
	}
	_ = d.atlas.open("") // closing cannot fail
}
