"""Tools that look at a program, speed it up, or store its results."""
