// Package plural counts things in words, for messages that people read. It keeps no state.
package plural

import "fmt"

// Of is such as "1 tenant" or "2 tenants".
func Of(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
