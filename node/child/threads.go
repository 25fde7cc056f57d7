package child

// minThreads lets a worker go on serving while one thread waits for a page of the cache.
const minThreads = 2

// QuarantineThreads is how many threads a quarantine worker may run at once, so that a spin there takes little.
func QuarantineThreads(cores int) int { return min(cores, minThreads) }

// WorkerThreads is how many threads each worker may run at once. Together they cover the cores, but a
// shard gets only its part, so a flood on it leaves the rest of the machine to the other workers.
func WorkerThreads(cores, workers int) int {
	return min(cores, max(minThreads, (cores+workers-1)/workers))
}
