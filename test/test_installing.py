import pytest

from bidcd.installing import describe_import_error


@pytest.mark.parametrize(
    ("error", "command"),
    [
        (ModuleNotFoundError(name="torch.nn"), "pip install '.[train]'"),
        (ModuleNotFoundError(name="distributed"), "pip install '.[cluster]'"),
        (ModuleNotFoundError(name="open3d"), "pip install '.'"),
        (ImportError("libGL.so.1: cannot open shared object file"), "apt-get install"),
    ],
)
def test_a_missing_library_names_the_command_that_gets_it(error, command):
    assert command in describe_import_error(error)
