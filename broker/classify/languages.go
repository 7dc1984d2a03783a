package classify

func lastIsOutput(c *call) { c.touch(write, c.operand(len(c.operands)-1)) }

func railsTask(c *call) { c.databaseTask(c.evidence[len(c.name)+1:]) }
