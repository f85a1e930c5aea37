import json
import os

from tests.support.commands import output_of
from tests.support.peers import pickline


def test_bench_runs_ultralytics_beside_the_line(tmp_path):
    clip = tmp_path / "belt.mp4"
    output_of("simulate", "--seconds", 1, "--per-metre", 5, "--video", clip)
    options = "--runtime", "onnxruntime", "--sustain", 0, "--json"
    result = pickline("bench", clip.with_suffix(".toml"), *options, env=os.environ | {"CACHE_DIRECTORY": str(tmp_path)})
    assert result.returncode == 0, result.stderr[-2000:]
    own = json.loads(result.stdout)
    assert (own["peer"]["frame_to_tracks"]["count"], len(own["peer"]["trials_ms"])) == (own["frames"], 4)
