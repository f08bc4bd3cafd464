"""The wire contract. The modules here are generated from the .proto files by `proto/generate`."""
