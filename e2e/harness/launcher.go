package harness

// Under has each start go through another command, which is given lintel's command line as its last arguments.
func (c *Command) Under(launcher ...string) { c.launcher = launcher }
