"""`pickline data` with its two networks, on real photos."""

import json
from pathlib import Path

import cv2
import matplotlib.cbook
import numpy as np
from PIL import Image as Pillow
from PIL import ImageSequence

from pickline.datasets.curation.same_pieces import pieces_differ
from pickline.datasets.formats.read import read_dataset
from pickline.photos import read_photo
from tests.datasets.curation.test_commands import data
from tests.datasets.test_read import saved


def clusters_in(out):
    images = [image for file in out.glob("*/*.json") for image in json.loads(file.read_text())["images"]]
    return {Path(image["file_name"]).stem: image["clusterID"] for image in images}


def test_a_real_video_is_split_in_runs_of_frames(tmp_path, real_data):
    (source := tmp_path / "source").mkdir()
    with Pillow.open(real_data / "bolts-belt/bolts.gif") as video:
        for number, frame in enumerate(ImageSequence.Iterator(video)):
            frame.convert("RGB").save(source / f"{number}.jpg", quality=92)
    result = data("split", source, "--out", tmp_path / "out")
    in_valid = [(tmp_path / f"out/valid/{number}.jpg").exists() for number in range(37)]
    assert result["largest_cluster"] <= 8 and 5 <= sum(in_valid) <= 10
    assert np.count_nonzero(np.diff(in_valid)) <= 4


def test_under_a_real_fixed_camera_a_smaller_copy_is_found_and_other_piles_are_apart(tmp_path, real_data):
    paths = sorted(real_data.glob("cyprus-belt/train/*.jpg"))[:30]
    files = {f"train/{'brick' if n else 'tile'}/{path.name}": path.read_bytes() for n, path in enumerate(paths)}
    files["valid/brick/copy.jpg"] = cv2.imencode(".jpg", cv2.pyrDown(read_photo(paths[0])))[1].tobytes()
    problems = data("check", saved(tmp_path / "source", files), status=1)["problems"]
    pair = [f"train/tile/{paths[0].name}", "valid/brick/copy.jpg"]
    assert [(each["kind"], each["photos"]) for each in problems] == [("leak", pair), ("conflict", pair)]
    assert data("split", tmp_path / "source", "--out", tmp_path / "out")["largest_cluster"] <= 3


def test_other_pieces_in_the_same_light_are_no_leak_and_the_same_pieces_moved_are(tmp_path, real_data):
    photos = {
        p.path.stem: p for side in ("train", "valid") for p in read_dataset(real_data / "cyprus-belt", side).photos
    }

    def labelled(name, photo, down=0):
        image = cv2.warpAffine(read_photo(photo.path), np.array([[1.0, 0, 0], [0, 1, down]]), photo.size, borderMode=1)
        shapes = [{"label": x.material, "points": (x.polygons[0] + (0, down)).tolist()} for x in photo.labels]
        return {f"{name}.jpg": cv2.imencode(".jpg", image)[1].tobytes(), f"{name}.json": json.dumps({"shapes": shapes})}

    saved(tmp_path, labelled("train/a", photos["123"]) | labelled("valid/other", photos["130"]))
    assert data("check", tmp_path)["counts"] == {"alike": 1}
    saved(tmp_path, labelled("valid/moved", photos["123"], 80))
    problems = data("check", tmp_path, status=1)["problems"]
    assert {each["photos"][1]: each["kind"] for each in problems} == {
        "valid/other.jpg": "alike",
        "valid/moved.jpg": "leak",
    }
    assert not pieces_differ(photos["123"], read_dataset(tmp_path, "valid").photos[0])


def test_each_real_flight_is_a_cluster(tmp_path, real_data):
    data("split", real_data / "drone", "--out", tmp_path / "out")
    flights = {(name[:3], cluster) for name, cluster in clusters_in(tmp_path / "out").items()}
    assert len(flights) == len({cluster for _, cluster in flights}) == 2


def test_a_face_across_the_edge_of_a_tile_is_hidden(tmp_path):
    portrait = read_photo(Path(matplotlib.cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)))
    scene = np.full((200, 2000, 3), 120, np.uint8)
    scene[20:170, 1470:1598] = cv2.resize(portrait, (128, 150), interpolation=cv2.INTER_AREA)
    source = saved(tmp_path / "source", {"a.png": cv2.imencode(".png", scene)[1].tobytes()})
    assert data("blur", source, "--out", tmp_path / "once")["faces"]
    blurred, eyes_to_mouth = read_photo(tmp_path / "once/a.png"), np.s_[60:95, 1520:1555]
    assert (
        cv2.Laplacian(blurred[eyes_to_mouth], cv2.CV_32F).std()
        < cv2.Laplacian(scene[eyes_to_mouth], cv2.CV_32F).std() / 5
    )
    assert np.array_equal(blurred[:, :1400], scene[:, :1400])
