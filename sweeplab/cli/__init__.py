"""The sweeplab command."""
