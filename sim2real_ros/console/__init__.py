"""`sim2real console`: a live page for robots, a fleet and releases. docs/console.md describes it."""
