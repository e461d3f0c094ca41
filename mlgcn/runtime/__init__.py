"""The machine: memory, files, the console, devices, compiling and sharding."""
