"""Each module looks at one part of the system, and returns frozen facts."""
