"""Error codes, host addresses and a lock, which other packages share. It imports only the standard library."""
