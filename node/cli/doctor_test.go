package cli

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lintel/gossip"
	"lintel/node/cluster"
	"lintel/node/posture"
	"lintel/pipeline"
	"lintel/pipeline/ring"
	"lintel/raftfsm"
)

var update = flag.Bool("update", false, "rewrite the screens in testdata")

func threeZones() posture.Facts {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	f := posture.Facts{
		Now: now, Goal: pipeline.SurviveZone, Access: posture.Access{URL: "http://127.0.0.1:7400"},
		Tenants: posture.Census{Read: 1200, Total: 1200, Groups: 1300, Certificates: 40},
		Backups: raftfsm.Backups{Last: &raftfsm.Backup{Time: now.Add(-20 * time.Minute), Node: "n2", Tenants: 1200}},
		Drill:   &raftfsm.Drill{Name: "lose a zone", Passed: true, Time: now.AddDate(0, 0, -12), Author: "ann"},
	}
	for i, zone := range []string{"a", "b", "c"} {
		name := fmt.Sprint("n", i+1)
		f.Nodes = append(f.Nodes, posture.Node{
			Node:   raftfsm.Node{ID: name, Name: name, Region: "eu", Zone: zone, Version: "1.0", Cluster: fmt.Sprintf("10.0.0.%d:7401", i+1), Ring: ring.Canary + ring.Ring(min(i, 1))},
			Status: gossip.Alive, Votes: true, Vitals: cluster.Vitals{Serving: true, Cores: 8, Load: 2.5, DiskFree: 80 << 30},
		})
	}
	return f
}

func runDoctor(t *testing.T, api http.HandlerFunc, args ...string) (screen string, code int) {
	t.Helper()
	server := httptest.NewServer(api)
	defer server.Close()
	var out strings.Builder
	app := App()
	app.Writer = &out
	if err := app.Run(append([]string{"lintel", "doctor", "--admin", server.URL}, args...)); err != nil {
		fmt.Fprintln(&out, "lintel:", err)
		code = ExitCode(err)
	}
	return out.String(), code
}

func answering(f posture.Facts) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("goal") {
			f.Goal = pipeline.Goal(r.URL.Query().Get("goal"))
		}
		_ = json.NewEncoder(w).Encode(posture.Judge(f))
	}
}

func TestDoctorsScreens(t *testing.T) {
	for name, change := range map[string]func(*posture.Facts){
		"met": func(*posture.Facts) {},
		"neglected": func(f *posture.Facts) {
			f.Access = posture.Access{URL: "https://[fd00::1]:7400", Token: true, Secret: true}
			f.Nodes[2].Zone, f.Nodes[2].Version, f.Nodes[2].DiskFree = "b", "0.9", 300<<20
			f.Drill, f.Backups.Last.Time, f.BackupPolicy = nil, f.Now.AddDate(0, 0, -9), &pipeline.BackupPolicy{Directory: "/mnt/ann's backups"}
			f.Tenants.SingleOrigin = posture.Tally{Count: 31, First: []posture.Finding{{Name: "blog", Holder: "blog", Group: "default"}, {Name: "shop", Holder: "profiles/saas", Group: "api"}}}
			f.Tenants.Unprobed = posture.Tally{Count: 1, First: f.Tenants.SingleOrigin.First[:1]}
			f.Tenants.Expiring = posture.Tally{Count: 2, First: []posture.Finding{{Name: "certificates/wild", Expires: f.Now.AddDate(0, 0, -2)}, {Name: "blog", Expires: f.Now.AddDate(0, 0, 5)}}}
			f.Tenants.FailingOrders = posture.Tally{Count: 1, First: []posture.Finding{{Name: "issued/shop.example", Error: "refused\x1b[2J\n      run:  forged"}}}
		},
		"no-quorum": func(f *posture.Facts) {
			f.Stale = true
			for i := range 2 {
				f.Nodes[i].Status, f.Nodes[i].Vitals = gossip.Dead, cluster.Vitals{}
			}
		},
		"no-evidence": func(f *posture.Facts) {
			f.Nodes[0].Zone, f.Nodes[1].Silence, f.Nodes[1].Vitals = "", "it did not answer", cluster.Vitals{}
			f.Tenants.Cut, f.Tenants.Read = true, 700
		},
	} {
		f := threeZones()
		change(&f)
		screen, code := runDoctor(t, answering(f))
		got, path := fmt.Sprintf("%sexit %d\n", screen, code), filepath.Join("testdata", "doctor-"+name+".txt")
		if *update {
			if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if want, err := os.ReadFile(path); err != nil || got != string(want) {
			t.Errorf("%s (%v) differs from this; -update rewrites it:\n%s", path, err, got)
		}
	}
}

func TestDoctorsExitCodes(t *testing.T) {
	sound := answering(threeZones())
	for _, c := range []struct {
		api  http.HandlerFunc
		args string
		code int
		says string
	}{
		{sound, "--json", 0, `{"goal":"zone","status":"met"`},
		{sound, "--json --goal region", 1, `{"goal":"region","status":"not_met"`},
		{sound, "--goal rack", 2, `--goal must be node, zone or region, not "rack"`},
		{sound, "--goal=", 2, "--goal must be"},
		{sound, "--gaol zone", 2, "lintel doctor --help"},
		{sound, "zone", 2, "unexpected argument"},
		{http.NotFound, "", 2, "answered 404"},
		{func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"status": "met"}`) }, "", 2, "is no posture"},
		{func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, "", 2, "cannot reach"},
	} {
		if screen, code := runDoctor(t, c.api, strings.Fields(c.args)...); code != c.code || !strings.Contains(screen, c.says) {
			t.Errorf("%q gave %d and %s; want %d and %q", c.args, code, screen, c.code, c.says)
		}
	}
}
