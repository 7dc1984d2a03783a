package managed

// Dir is where Claude Code looks for managed settings.
const Dir = "/etc/claude-code"
