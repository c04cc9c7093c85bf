"""The course as a reader meets it: each chapter runs, and the grader tells right from wrong."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
CHAPTERS = sorted(path.name for path in HERE.glob("[0-9][0-9]_*.py"))
VERDICTS = {"solutions": "passed", "exercises": "not attempted", "solutions/wrong": "failed"}
each_chapter = pytest.mark.parametrize("chapter", CHAPTERS)


def python(*args, cwd):
    command = [sys.executable, *map(str, args)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=900)


def defined_in(path):
    body = ast.parse(path.read_text(encoding="utf-8")).body
    return [node.name for node in body if isinstance(node, (ast.FunctionDef, ast.ClassDef))]


def exercises_of(chapter):
    names = defined_in(HERE / "exercises" / "checks" / chapter)
    return [name.removeprefix("check_") for name in names if name.startswith("check_")]


def test_the_contents_list_every_chapter_with_its_picture():
    contents = (HERE / "README.md").read_text(encoding="utf-8")
    assert sorted(set(re.findall(r"\]\((\d\d_\w+\.py)\)", contents))) == CHAPTERS
    for chapter in CHAPTERS:
        picture = f"pictures/{Path(chapter).stem}.png"
        assert picture in contents and (HERE / picture).is_file()


@each_chapter
def test_chapter_runs_from_another_folder(chapter, tmp_path):
    result = python(HERE / chapter, cwd=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
    assert f"{Path(chapter).stem}.png]" in result.stdout, "it did not draw its main picture"


@each_chapter
@pytest.mark.parametrize("folder", VERDICTS)
def test_every_exercise_gets_its_verdict(chapter, folder, tmp_path):
    exercises, verdict = exercises_of(chapter), VERDICTS[folder]
    assert exercises and set(exercises) <= set(defined_in(HERE / folder / chapter))

    result = python(HERE / "grade.py", chapter[:2], "--answers", HERE / folder, cwd=tmp_path)
    output = result.stdout + result.stderr
    verdicts = re.findall(r"^(\w+): (passed|not attempted|failed)$", result.stdout, re.MULTILINE)
    assert verdicts == [(name, verdict) for name in exercises], output
    assert result.returncode == (0 if verdict == "passed" else 1), output
    assert "Traceback" not in output


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (
            "def divide(a, b):\n    return a / c\n",
            ["divide: failed", "NameError", "line 2", "a / c", "backpropagate: not attempted"],
        ),
        ("def divide(a, b):\n    return a / b, 1 / b, 0\n", ["slope by b", "a=1.0", "b=1.0"]),
        ("\ndef divide(a, b)\n", ["could not be imported", "SyntaxError", "line 2"]),
        ("\n\nimport no_such_module\n", ["could not be imported", "no_such_module", "line 3"]),
    ],
)
def test_the_grader_explains_a_mistake(answer, expected, tmp_path):
    (tmp_path / "01_backpropagation.py").write_text(answer)
    result = python(HERE / "grade.py", 1, "--answers", ".", cwd=tmp_path)
    assert result.returncode == 1 and "Traceback" not in result.stdout + result.stderr
    for words in expected:
        assert words in result.stdout


@pytest.mark.parametrize("args", [["99"], ["one"], ["1", "--answers", "nowhere"]])
def test_the_grader_refuses_bad_arguments(args, tmp_path):
    result = python(HERE / "grade.py", *args, cwd=tmp_path)
    assert result.returncode == 2 and "error:" in result.stderr
