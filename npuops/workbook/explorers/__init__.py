"""One explorer for each lesson. Each has a default example, and takes your own arrays."""
