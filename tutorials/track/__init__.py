"""The build track, in which a student writes an autograd of their own. See README.md."""
