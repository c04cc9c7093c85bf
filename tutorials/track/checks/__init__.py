"""For each stage, the checks that a student's code must pass. They run in a child process."""
