"""Certificates for gRPC and for the console."""
