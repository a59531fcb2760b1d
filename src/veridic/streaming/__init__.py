"""One agent that takes readings and messages as they come. It has no sockets, threads or files."""
