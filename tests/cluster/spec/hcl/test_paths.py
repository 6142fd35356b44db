"""Functions that read files do so only beside a job whose folder is given."""

import pytest

from cluster.spec.hcl import HclError, parse_job


def value(expression, folder):
    return parse_job(f'job "j" {{\nmeta {{\nx = {expression}\n}}\n}}', folder=folder)["Meta"]["x"]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf" / "app.ini").write_text("né ${kept}\n")
    (tmp_path / "logo.bin").write_bytes(b"\xff\x00")
    return tmp_path


@pytest.mark.parametrize(
    ("expression", "wanted"),
    [
        ('file("conf/app.ini")', "né ${kept}\n"),
        ('filebase64("./logo.bin")', "/wA="),
        ('fileexists("logo.bin") && !fileexists("logo.png")', "true"),
        ('join(",", fileset(".", "**/*.{ini,bin}"))', "conf/app.ini,logo.bin"),
        ('basename(dirname(abspath("conf/app.ini")))', "conf"),
    ],
)
def test_files_are_read_beside_the_job(folder, expression, wanted):
    assert value(expression, folder) == wanted


@pytest.mark.parametrize(
    ("path", "cause"), [("absent", "there is no file"), ("conf", "there is no file"), ("logo.bin", "not UTF-8")]
)
def test_an_unreadable_file_is_named(folder, path, cause):
    with pytest.raises(HclError, match=cause):
        value(f'file("{path}")', folder)


@pytest.mark.parametrize("function", ["file", "filebase64", "fileexists", "fileset", "abspath", "pathexpand"])
def test_without_a_folder_nothing_on_the_machine_is_read(folder, function):
    with pytest.raises(HclError, match="the server does not read files"):
        value(f'{function}("{folder}/conf/app.ini")', None)
