"""Programs that run on a student's code alone. Each has a `run(picture)`; see ../child.py."""
