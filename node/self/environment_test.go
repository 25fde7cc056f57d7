package self

import (
	"strings"
	"testing"
)

func TestAChildDoesNotInheritTheAdminToken(t *testing.T) {
	t.Setenv("LINTEL_ADMIN_TOKEN", "hush-hush")
	t.Setenv("LINTEL_ZONE", "north")
	if got := strings.Join(Program{}.Command("worker").Environ(), " "); strings.Contains(got, "hush-hush") || !strings.Contains(got, "LINTEL_ZONE=north") {
		t.Error("a child should get every variable but the token")
	}
}
