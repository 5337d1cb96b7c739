"""The Ray actor that owns boards and plays them over HTTP."""
