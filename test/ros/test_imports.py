import subprocess
import sys


def test_a_node_without_its_libraries_names_the_interpreter_and_the_fix():
    code = "import sys; sys.modules['numba'] = None; import bidcd.ros.completion"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 1
    assert sys.executable in result.stderr
    assert "build_workspace.sh" in result.stderr
