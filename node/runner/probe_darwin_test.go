package runner

func probeOnSignal([]string) {}
