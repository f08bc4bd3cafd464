"""One handler for each gRPC service. Every transport calls the same handlers."""
