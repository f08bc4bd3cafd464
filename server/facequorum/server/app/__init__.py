"""The long-running commands, `serve` and `node`, which put the other packages together."""
