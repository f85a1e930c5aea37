"""Times each command and interface but the line's main loop, on a small input and on ten times the usual one."""
