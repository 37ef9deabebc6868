import subprocess
import sys


def test_the_offline_tool_names_its_extra_on_a_gateway():
    script = "import sys; sys.modules['lightgbm'] = None; from rackcast.export.cli import main; main(['train'])"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)

    assert done.returncode == 1
    assert 'pip install ".[export]"' in done.stderr
    assert "Traceback" not in done.stderr
