"""The machinery behind build.py, and behind the students' copy that teach.py makes."""
