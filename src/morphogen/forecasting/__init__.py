"""Continue real sequences with a trained run, and check how far that can be believed."""
