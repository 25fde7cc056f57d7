package cli

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestShards(t *testing.T) {
	for args, want := range map[string]string{
		"": "Workers: 8. Shard size: 2. Nodes: 3.\nThe chance that two given tenants share\n" +
			"  a worker, on one node         0.464286     13/28\n" +
			"  the whole shard, on one node  0.0357143    1/28\n" +
			"  every shard, on all nodes     4.55539e-05  1/21952\n",
		"--nodes 5 --json":                           `"share_every_shard":{"probability":5.81045e-08,"exact":"1/17210368"}`,
		"--workers 1 --json":                         `"share_worker":{"probability":1,"exact":"1"}`,
		"--workers 1024 --shard-size 512 --nodes 10": "e-3067\n",
		"--workers 0":                                "--workers must be from 1 to 1024, not 0",
		"--shard-size 9":                             "--shard-size must be from 1 to --workers (8), not 9",
		"--nodes -1":                                 "--nodes must be from 1 to 1000, not -1",
	} {
		var out strings.Builder
		app := App()
		app.Writer = &out
		if err := app.Run(append([]string{"lintel", "shards"}, strings.Fields(args)...)); err != nil {
			out.WriteString(err.Error())
		}
		if !strings.Contains(out.String(), want) || strings.Contains(args, "json") && !json.Valid([]byte(out.String())) {
			t.Errorf("%q gave\n%s\nwant\n%s", args, &out, want)
		}
	}
}
