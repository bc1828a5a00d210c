import os
import subprocess
import sys
import zipfile
from pathlib import Path
from unittest.mock import Mock

import pytest

import morphogen

pytestmark = pytest.mark.usefixtures("windows")


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "morphogen", "train", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--minutes" in result.stdout
    assert not any(f" {name}\n" in result.stderr for name in ("torch", "numpy", "pandas"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train nowhere --out x", "nowhere"),
        ("train . --out x --size 65", "--size"),
        ("train . --out x --minutes 1 --steps 1", "not both"),
        ("train . --out x --minutes nan", "--minutes"),
        ("train . --out x --device tpu", "--device"),
        ("train . --out x --clips short", "--recipe mevgan"),
        ("train . --out x", "holds no images"),
        ("train . --out x --column stage", "ROLE=NAME"),
        ("train . --out x --channel red", "--channel"),
        ("generate . --out x", "is not a run"),
        ("evaluate . --real . --out x --also fib", "--also"),
        ("frobnicate", "No such command"),
    ],
)
def test_bad_input_gets_one_line(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    status, _, errors = cli(*arguments.split())
    assert status != 0
    assert errors.startswith("error: ")
    assert errors.count("\n") == 1
    assert message in errors
    assert not list(tmp_path.iterdir())


def test_a_closed_pipe_neither_stops_the_work_nor_prints_a_traceback(embryos, tmp_path):
    command = [sys.executable, "-m", "morphogen", "prepare", embryos, "--out", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert b"Traceback" not in process.stderr.read()
    assert (tmp_path / "frames.csv").is_file()


def test_output_redirected_in_a_code_page_loses_no_line(embryos, tmp_path):
    command = [sys.executable, "-m", "morphogen", "prepare", embryos, "--out", tmp_path / "胚"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    output = subprocess.run(command, env=environment, capture_output=True, check=True).stdout
    assert b"\\u80da" in output


def test_only_the_command_line_tunes_the_allocator(cli, run, monkeypatch):
    libraries = []
    monkeypatch.setattr("platform.system", lambda: "Linux")
    monkeypatch.setattr("platform.libc_ver", lambda: ("glibc", ""))
    monkeypatch.setattr("ctypes.CDLL", lambda name: libraries.append(name) or Mock())
    morphogen.generate(run, count=1, frames=1)
    assert None not in libraries
    cli("--help")
    assert None in libraries


def test_benefit_takes_only_sizes_that_the_generator_makes(embryos, tmp_path):
    with pytest.raises(morphogen.MorphogenError, match="--size must be one of 64"):
        morphogen.benefit(embryos, tmp_path, size=96)


def test_demo_ends_with_a_report(cli, tmp_path, monkeypatch):
    from morphogen.commands import demo

    write = demo.write_simulated
    monkeypatch.setattr(demo, "write_simulated", lambda folder: write(folder, 9, 8))
    status, output, _ = cli("demo", "--out", tmp_path, "--minutes", 0.02)
    assert status == 0
    assert "simulated" in output
    assert (tmp_path / "report/report.html").is_file()


def test_the_wheel_works_outside_the_checkout(tmp_path):
    root = Path(__file__).parents[1]
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=root,
        check=True,
    )
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path)
    script = "import morphogen.report.pages as p; print(p.__file__, p.render('base.html'))"
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert result.stdout.startswith(str(tmp_path))
    assert "<!doctype html>" in result.stdout


def test_compare_judges_all_rows_with_one_judge(cli, embryos, tmp_path):
    options = [
        "--recipes",
        "fast",
        "--sizes",
        64,
        "--stages",
        "labels,3",
        "--steps",
        1,
        "--count",
        8,
    ]
    assert cli("compare", embryos, "--out", tmp_path, *options)[0] == 0
    header, *rows = (tmp_path / "report/tables.csv").read_text().splitlines()
    assert [row.partition(",")[0] for row in rows] == [
        "fast-64px-labels",
        "fast-64px-3",
        "real data",
    ]
    assert all(name in header for name in ("class_accuracy_2", "order_accuracy_3", "stage_mse"))
