import pytest

from grading import files, oclgrind
from grading.verdicts import judge


@pytest.fixture
def verdict_on(tmp_path, monkeypatch):
    """Judge one exercise in this process, which is quicker than starting another."""
    monkeypatch.setenv(oclgrind.OFF, "1")

    def verdict_on(chapter, exercise, source):
        path = tmp_path / files.chapters()[chapter]
        path.write_text("import numpy as np\nimport minigrad as mg\n" + source, encoding="utf-8")
        check = files.load_checks(path.name)[exercise]
        return judge(exercise, check, files.load(path, "answers"))

    return verdict_on
