"""What depends on the machine: memory, files, the console, devices, compiling and sharding."""
