"""The gRPC services, and the server that carries them."""
