"""The browser app: NiceGUI pages over `workflows` and `reporting`. `server.serve` starts it."""
