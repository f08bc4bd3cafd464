"""Running the experts on Ray. Ray reads its settings on import, so this file imports nothing."""
