package classify

func lastIsOutput(c *call) { c.touch(write, c.operand(len(c.operands)-1)) }
