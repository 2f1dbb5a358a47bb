"""Real servers and Ferrule's programs on loopback, for the system tests and the benchmarks."""
