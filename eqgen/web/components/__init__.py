"""Page elements that several steps share."""
