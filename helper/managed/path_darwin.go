package managed

// Dir is where Claude Code looks for managed settings.
const Dir = "/Library/Application Support/ClaudeCode"
