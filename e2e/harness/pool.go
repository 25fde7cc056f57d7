package harness

// Pool puts nodes in the pool "primary" or "fallback". A cluster's first node must be a primary one, so give it to Cluster.Add.
func Pool(name string) Option { return Flags("--pool", name) }
