# Per-user mode, for a user who is not enrolled.
must "add a user" add_user alice
says "a confined run starts a broker on demand" '^hello$' as alice 'agentctl run -- echo hello'
