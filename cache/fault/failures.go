package fault

import (
	"os"
	"runtime"
	"runtime/metrics"
	"syscall"
	"time"
)

// A process that has failed for this long, or has grown this large, gives up.
const (
	patience  = time.Minute
	maxMemory = 3 << 30
)

// Memory grows by 500 MiB a second.
const (
	growthStep  = 8 << 20
	growthPause = 16 * time.Millisecond
)

// stopPause gives a stop signal the time to reach every thread.
const stopPause = 10 * time.Millisecond

// crash panics in a goroutine of its own, where no caller can recover.
func crash(message string) {
	go func() { panic(message) }()
	select {}
}

func hang(deadline time.Time) {
	continueAfter(time.Until(deadline) + time.Second)
	for time.Now().Before(deadline) {
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // a process may always signal itself
		time.Sleep(stopPause)
	}
}

func spin(deadline time.Time) {
	burn := func() {
		for time.Now().Before(deadline) {
		}
	}
	for range runtime.GOMAXPROCS(0) - 1 {
		go burn()
	}
	burn()
}

func grow(deadline time.Time) {
	ticker := time.NewTicker(growthPause)
	defer ticker.Stop()
	// The whole process is measured, because several revisions may be growing in it.
	total := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
	var hoard [][]byte
	for now := range ticker.C {
		if metrics.Read(total); total[0].Value.Uint64() >= maxMemory || now.After(deadline) {
			break
		}
		block := make([]byte, growthStep)
		for i := 0; i < len(block); i += os.Getpagesize() {
			block[i] = 1
		}
		hoard = append(hoard, block)
	}
	runtime.KeepAlive(hoard)
}
