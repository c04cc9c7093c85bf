"""The machinery behind grade.py, which the build track and the teacher's command share."""
