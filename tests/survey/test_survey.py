import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from pickline.errors import PicklineError
from pickline.photos import photos_in
from pickline.survey.ground import offset
from pickline.survey.survey import MachineFinder, survey
from pickline.survey.tags import FlightHeight
from pickline.vision.card import METADATA_KEY, Card
from pickline.vision.instances import MASK_STRIDE, PROTOTYPES
from tests.support.commands import output_of
from tests.support.peers import pickline
from tests.survey.cars import CARS, car_in, instance_of
from tests.survey.flights import ORIGIN, SIZE, box_at, find_red, photo_of, pose_at, save

NO_XMP = dict.fromkeys(("RelativeAltitude", "GimbalYawDegree", "GimbalPitchDegree", "GimbalRollDegree"))
MINI_2 = dict.fromkeys(("GimbalYawDegree", "GimbalPitchDegree", "GimbalRollDegree"), "+0.00")
SENECA_RINGS = {"IMG_0449": (998, 254), "IMG_0450": (964, 416), "IMG_0451": (799, 254), "IMG_0452": (738, 572)}
"""Two pale rings in the grass, 2 m across, each in two photos. Model-labelled."""
ROW = np.arange(7) * 2.5 + 3j


def finder(find, classes=("car",)):
    return MachineFinder("a model", classes, find)


def machines(folder):
    return json.loads((folder / "machines.geojson").read_text())["features"]


def places(folder):
    return np.sort([offset(ORIGIN, each["geometry"]["coordinates"][::-1]) for each in machines(folder)])


def shoot(path, camera, cars=ROW, ground_seed=0, gps_m=0, compass_deg=0, higher_m=0, tags=None, **pose):
    true = pose_at(camera, **pose)
    tagged = replace(pose_at(camera + gps_m, **pose), yaw_deg=true.yaw_deg + compass_deg)
    tagged = replace(tagged, height_m=true.height_m + higher_m)
    return save(path, photo_of(cars, complex(camera), true, ground_seed), tagged, **tags or {})


def test_each_parked_car_of_brighton_beach_is_counted_once(real_data, tmp_path):
    labels = iter(CARS.values())
    photos = [real_data / "drone/brighton-beach" / name for name in CARS]
    summary = survey(photos, finder(lambda _: [instance_of(outline) for outline in next(labels).values()]), tmp_path)
    cars = [each["properties"] for each in machines(tmp_path)]
    every = [car for in_photo in CARS.values() for car in in_photo]
    assert sorted([car_in(view) for view in car["views"]] for car in cars) == [
        [car] * every.count(car) for car in sorted(set(every))
    ]
    assert summary["placed"] == {"car": 6} and all(3.5 < car["length_m"] < 5.2 for car in cars)
    # These three were turned upside down in a viewer, which kept their tags.
    assert [Path(each["photo"]).stem for each in summary["doubts"]] == ["DJI_0026", "DJI_0027", "DJI_0028"]


def test_a_real_flight_with_only_gps_is_placed_by_its_overlaps(real_data, tmp_path):
    photos = photos_in(real_data / "drone/seneca")
    rings = iter(SENECA_RINGS.get(photo.stem) for photo in photos)

    def find(_):
        centre = next(rings)
        return [instance_of(centre + 13 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]))] if centre else []

    summary = survey(photos, finder(find), tmp_path, FlightHeight(ground_altitude_m=220))
    assert (summary["not_placed"], summary["doubts"]) == ([], [])
    views = [sorted(Path(view["photo"]).stem for view in each["properties"]["views"]) for each in machines(tmp_path)]
    assert views == [["IMG_0449", "IMG_0450"], ["IMG_0451", "IMG_0452"]]


@pytest.mark.parametrize(
    ("tags", "height", "doubts"),
    [
        (MINI_2, FlightHeight(), 0),
        (NO_XMP, FlightHeight(above_ground_m=42), 0),
        (NO_XMP, FlightHeight(above_ground_m=25), 4),
    ],
)
def test_swaying_photos_with_no_gimbal_angles_count_a_row_once(tmp_path, tags, height, doubts):
    photos = [
        shoot(tmp_path / "1.jpg", -8, tags=tags, gps_m=1, yaw_deg=80, pitch_deg=-80),
        shoot(tmp_path / "2.jpg", 22 - 3j, tags=tags, gps_m=-1j, yaw_deg=105, roll_deg=4, pitch_deg=-99),
        shoot(tmp_path / "3.jpg", 20 + 20j, tags=tags, gps_m=1j, yaw_deg=-100, pitch_deg=-84, height_m=44),
        shoot(tmp_path / "4.jpg", -5 + 18j, tags=tags, yaw_deg=180),
    ]
    summary = survey(photos, finder(find_red), tmp_path, height)
    assert (summary["machines"], summary["not_placed"]) == (7, []) and summary["sightings"] > 20
    assert places(tmp_path) == pytest.approx(ROW, abs=1.5)
    assert ["the overlaps give it a height" in each["reason"] for each in summary["doubts"]] == [True] * doubts


@pytest.mark.parametrize(
    ("second", "reason"),
    [
        ({"camera": 3, "yaw_deg": 90}, "were taken within 10 m"),
        ({"camera": 15, "ground_seed": 1, "cars": []}, "matches no other photo"),
    ],
)
def test_photos_whose_overlaps_give_no_heading_are_not_placed(tmp_path, second, reason):
    photos = [shoot(tmp_path / "1.jpg", 0, tags=MINI_2), shoot(tmp_path / "2.jpg", tags=MINI_2, **second)]
    summary = survey(photos, finder(find_red), tmp_path)
    assert [reason in each["reason"] for each in summary["not_placed"]] == [True, True]
    assert (summary["placed"], summary["sightings_not_placed"]) == ({"car": 0}, {"car": summary["sightings"]})


def test_a_photo_with_angles_gives_its_neighbour_a_heading_and_a_slanting_one_is_left_out(tmp_path):
    photos = [
        shoot(tmp_path / "1.jpg", 8),
        shoot(tmp_path / "2.jpg", 9, tags=MINI_2, yaw_deg=130),
        shoot(tmp_path / "3.jpg", 8 - 22j, tags=MINI_2, pitch_deg=-55),
    ]
    summary = survey(photos, finder(find_red), tmp_path)
    (slanting,) = summary["not_placed"]
    assert (Path(slanting["photo"]).name, summary["placed"]) == ("3.jpg", {"car": 7})


def test_a_row_is_counted_once_from_above_and_aslant_with_gps_a_whole_car_out(tmp_path):
    photos = [
        shoot(tmp_path / "1.jpg", -20, gps_m=2.5, compass_deg=5),
        shoot(tmp_path / "2.jpg", 36, gps_m=-2.5, compass_deg=-6, yaw_deg=180),
        shoot(tmp_path / "3.jpg", 8 - 20j, gps_m=1j, pitch_deg=-60),
        shoot(tmp_path / "4.jpg", 8 + 25j, gps_m=-1j, higher_m=3, yaw_deg=170, pitch_deg=-65, height_m=50),
    ]
    summary = survey(photos, finder(find_red), tmp_path)
    assert (summary["machines"], summary["doubts"]) == (7, []) and summary["sightings"] > 20
    assert places(tmp_path) == pytest.approx(ROW, abs=1)


def test_on_snow_the_machines_themselves_match_the_photos(tmp_path):
    photos = [shoot(tmp_path / f"{x}.jpg", x, ROW[:3], None, gps_m=error) for x, error in ((0, 2), (9, -1 + 2j))]
    assert survey(photos, finder(find_red), tmp_path)["machines"] == 3


def test_views_vote_on_the_class(tmp_path):
    photos = [shoot(tmp_path / f"{x}.jpg", x, [0]) for x in range(3)]
    says = iter([(1, 0.95), (0, 0.6), (0, 0.7)])

    def find(image):
        material, score = next(says)
        return [replace(find_red(image)[0], material=material, score=score)]

    assert survey(photos, finder(find, ["dozer", "grader"]), tmp_path)["counts"] == {"dozer": 1, "grader": 0}


def test_a_machine_near_the_horizon_is_counted_and_not_placed(tmp_path):
    photos = [shoot(tmp_path / f"{-pitch}.jpg", 0, [], None, pitch_deg=pitch) for pitch in (-25, 30)]
    found = [
        instance_of(np.column_stack([box.real, box.imag])) for box in 10 * box_at(np.array([[30 + 5j], [30 + 30j]]))
    ]
    summary = survey(photos, finder(lambda _: found), tmp_path)
    assert (summary["counts"], summary["placed"]) == ({"car": 4}, {"car": 1})
    assert "horizon" in summary["doubts"][-1]["reason"] and "horizon" in summary["not_placed"][0]["reason"]


def test_distant_sites_have_a_map_each_and_a_take_off_from_a_hill_is_allowed_for(tmp_path):
    photo = photo_of([20], 0j, pose_at(0), None)
    photos = [save(tmp_path / f"{at}.jpg", photo, pose_at(point, height_m=-10)) for at, point in enumerate([0, 9000])]
    survey(photos, finder(find_red), tmp_path, FlightHeight(take_off_m=50))
    assert places(tmp_path) == pytest.approx([20, 9020], abs=0.2)
    assert (tmp_path / "report.html").read_text().count("<svg") == 2


def test_too_many_photos_are_refused_at_once(tmp_path):
    with pytest.raises(PicklineError, match="5,001 photos are over the limit"):
        survey([tmp_path / "a.jpg"] * 5001, finder(find_red), tmp_path)


@pytest.fixture
def model(tmp_path):
    """Whatever the photo, it finds one machine, in the middle."""
    card = Card(
        task="instances", network="fixed", materials=("<b>dozer", "car"), photo_side=600, zoom=1, mm_per_px=None
    )
    cells = np.prod(card.input_for(SIZE)) // MASK_STRIDE**2
    anchors = np.zeros((6 + PROTOTYPES, cells * 21 // 64))
    anchors[:7, 0] = 300, 200, 20, 44, 0.9, 0, 1
    output = numpy_helper.from_array(np.append(anchors, np.ones(PROTOTYPES * cells)).astype(np.float32)[None], "fixed")
    pixels = helper.make_tensor_value_info("pixels", TensorProto.UINT8, [1, "height", "width", 3])
    result = helper.make_tensor_value_info("output", TensorProto.FLOAT, output.dims)
    graph = helper.make_graph([helper.make_node("Identity", ["fixed"], ["output"])], "g", [pixels], [result], [output])
    onnx = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(onnx, {METADATA_KEY: card.model_dump_json()})
    (tmp_path / "model.onnx").write_bytes(onnx.SerializeToString())
    return "--model", tmp_path / "model.onnx", "--runtime", "onnxruntime"


def test_the_command_names_damaged_photos_and_goes_on(tmp_path, model):
    photos, out = tmp_path / "photos", tmp_path / "out"
    photos.mkdir()
    whole = shoot(photos / "<i>ü.jpg", 0).read_bytes()
    (photos / "cut <u>.jpg").write_bytes(whole[: len(whole) // 2])
    (photos / "empty.jpg").touch()
    result = pickline("survey", photos, photos / "<i>ü.jpg", *model, "--out", out, "--json")
    summary, page = json.loads(result.stdout), (out / "report.html").read_text()
    assert result.returncode == 1 and "cut <u>.jpg" in result.stderr and "Traceback" not in result.stderr
    assert (summary["photos"], len(summary["damaged"]), summary["counts"]) == (1, 2, {"<b>dozer": 1, "car": 0})
    assert summary == json.loads((out / "counts.json").read_text()) and places(out) == pytest.approx([0], abs=0.2)
    assert sorted(path.name for path in out.iterdir()) == ["counts.json", "machines.geojson", "report.html"]
    assert not re.search("<b>dozer|<i>|<u>|https?:", page) and page.count('src="data:image/jpeg') == 1


def test_the_command_prints_a_count_for_each_class(tmp_path, model):
    text = output_of("survey", shoot(tmp_path / "a.jpg", 0), *model, "--out", tmp_path)
    assert re.search(r"class +machines\n<b>dozer +1\ncar +0", text)


def test_the_command_calls_nothing_a_machine_until_its_photo_is_placed(tmp_path, model):
    for x in (0, 15):
        shoot(tmp_path / f"{x}.jpg", x, tags=NO_XMP)
    command = "survey", tmp_path, *model, "--out", tmp_path / "out"
    text = output_of(*command)
    assert re.search(r"class +sightings not placed\n<b>dozer +2\n", text) and "Give --height-m" in text
    assert "<h2>Machines" not in (tmp_path / "out/report.html").read_text()
    assert re.search(r"class +machines\n.*Photos: 2 placed", output_of(*command, "--height-m", 40), re.DOTALL)
    assert f"photos in {tmp_path} (2).</p><p>The model is {model[1]}." in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"), [((), "No aerial model is shipped"), (("--model", "detector"), "Give an instance model")]
)
def test_a_missing_or_wrong_model_gets_one_message(tmp_path, options, message):
    with pytest.raises(PicklineError, match=message):
        output_of("survey", tmp_path, "--out", tmp_path, *options)
