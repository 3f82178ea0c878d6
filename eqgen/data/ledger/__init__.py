"""The ledger: exclusions, corrections and group aliases, and the lock that tracks their rows when data moves."""
