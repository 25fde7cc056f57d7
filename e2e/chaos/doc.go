// Package chaos has only tests. They keep clients and visitors busy on five real nodes through
// kills, pauses, partitions and full disks, and then check all that those were told.
//
// A seed fixes the faults and each client's choices. It cannot fix how processes are scheduled.
package chaos
