"""The live page of `--ui`. `page` is what workloads see of it; `static/` runs in the browser."""
