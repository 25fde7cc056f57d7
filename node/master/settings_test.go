package master

import (
	"net/netip"
	"reflect"
	"testing"
)

func settingsIn(dataDir string) Config {
	return Config{
		DataDir: dataDir, NodeID: "id", Region: "eu", HTTP: "[::1]:80", HTTPS: ":443", Workers: 2,
		TrustedProxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}, ProxyProtocol: true,
		AccessLog: "-", AuthorityFile: dataDir + "/authority.pem", AllowFaults: true, Runners: 7, TenantMemory: 1 << 20,
		ResponseDisk: 1 << 30, ResponseMemory: 1 << 28,
	}
}

func TestEverySettingReachesChildrenAndDecidesAdoption(t *testing.T) {
	config := settingsIn("/data")
	fingerprint := string(config.fingerprint())
	if got, err := ParseConfig("/alias", fingerprint); err != nil || !reflect.DeepEqual(got, settingsIn("/alias")) {
		t.Errorf("read back as %+v (%v)", got, err)
	}
	if string(settingsIn("/alias").fingerprint()) != fingerprint {
		t.Error("another name for the data directory prevents adoption")
	}
	for field := range reflect.TypeFor[Config]().Fields() {
		changed := config
		reflect.ValueOf(&changed).Elem().FieldByIndex(field.Index).SetZero()
		if field.Name != "DataDir" && field.Name != "Vault" && string(changed.fingerprint()) == fingerprint {
			t.Errorf("processes with another %s would be adopted", field.Name)
		}
	}
}
