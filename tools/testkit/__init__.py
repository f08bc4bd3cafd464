"""What the tests, the benchmarks and the demo share: real faces, servers, cameras and a browser."""
