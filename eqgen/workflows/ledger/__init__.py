"""The ledger of a study: its exclusions, its lock, its use by other commands, and editing its file."""
