"""Process-level services: logging, paths, signals, parallel execution and JIT compilation."""
