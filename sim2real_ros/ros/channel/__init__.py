"""The local channel: proposals over a Unix socket, between a runner and a supervisor on one computer."""
