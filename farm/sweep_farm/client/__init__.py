"""The contest over HTTP: connections, and the bytes that cross them."""
