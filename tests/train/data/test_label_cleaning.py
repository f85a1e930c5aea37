from pickline.datasets.formats.read import read_dataset
from pickline_train.data.label_cleaning import doubtful_labels, relabelled


def test_the_teacher_renames_a_wrong_label_and_no_right_one(drawn_photos):
    right = read_dataset(drawn_photos, "train")
    photo, label = next((p, label) for p in right.photos for label in p.labels if label.material == "brick")
    wrong = relabelled(right, [{"photo": str(photo.path), "box": label.box, "model_labelled": "tile"}])
    assert doubtful_labels(wrong) == [
        {"photo": str(photo.path), "box": list(label.box), "labelled": "tile", "model_labelled": "brick"}
    ]
