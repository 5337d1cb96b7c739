"""The contest server, the Mine Hunter host, and the hosting code that the arcade shares."""
