"""`pickline data`: clustering 20,000 photos, its thresholds, and reading large photos.

python -m benchmarks.clusters scale             simulated embeddings and thumbnails; no picture is read
python -m benchmarks.clusters thresholds DATA   real photos; their altered copies and the video are simulated
python -m benchmarks.clusters reading DATA      one real drone photo, enlarged to 20 megapixels and linked 2,000 times
"""

import json
import resource
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from pickline.arrays import Floats, Image
from pickline.datasets.curation.assign_splits import deal_at_random, deal_clusters
from pickline.datasets.curation.clusters import cluster
from pickline.datasets.curation.links import PhotoLink, frame_links, similarity_links
from pickline.datasets.curation.similarity import describe
from pickline.datasets.formats.read import read_dataset
from pickline.extras import extra
from pickline.photos import read_photo

SHARES = 0.8, 0.2
COPIES_OF, FRAMES, STEP_PX = 20, 300, 64
ALTERATIONS = {
    "half size, JPEG 60": lambda image: cv2.imdecode(
        cv2.imencode(".jpg", cv2.pyrDown(image), [cv2.IMWRITE_JPEG_QUALITY, 60])[1], cv2.IMREAD_COLOR
    ),
    "20% darker": lambda image: cv2.convertScaleAbs(image, alpha=0.8),
    "mirrored": lambda image: cv2.flip(image, 1),
    "10% cropped": lambda image: image[len(image) // 10 :, image.shape[1] // 10 :],
}


def unit(rows: Floats) -> Floats:
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return rows


def links_of(embeddings: Floats, thumbnails: Floats, alike: float = 0.92) -> list[PhotoLink]:
    return similarity_links(embeddings, thumbnails, np.full((len(embeddings), 2), np.nan), alike)


def scale(photos: int = 20_000, scenes: int = 5_000) -> None:
    """Ten fixed cameras, whose scenes are 0.9 similar. Each scene has four photos that are 0.97 similar."""
    random, scene = np.random.default_rng(0), np.arange(photos) % scenes

    def noise(rows: int, columns: int = 960) -> Floats:
        return unit(random.standard_normal((rows, columns), np.float32))

    embeddings = unit(noise(10)[np.arange(scenes) % 10] + 0.28 * noise(scenes))[scene]
    embeddings = unit(embeddings + 0.175 * noise(photos))
    thumbnails, pieces = noise(photos, 576), random.poisson(np.geomspace(3, 0.01, 9), (scenes, 9))[scene]
    started = time.process_time()
    links = links_of(embeddings, thumbnails)
    clusters = cluster(photos, links, SHARES)
    sides = deal_clusters(clusters, pieces, links, SHARES, 0)
    seconds, peak = time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    shares = pieces[sides == 1].sum(axis=0) / pieces.sum(axis=0)
    print(
        f"{photos} photos: {seconds:.1f} s of CPU, {peak:.0f} MB at the peak; all pairs take {photos**2 * 4e-6:.0f} MB"
    )
    print(
        f"{clusters.max() + 1} clusters for {scenes} scenes, {len(set(zip(scene, sides, strict=True))) - scenes} parted"
    )
    print(f"valid has {shares.min():.1%} to {shares.max():.1%} of each class")


def thresholds(data: Path) -> None:
    embed = extra("embed")
    for name, every in (("cyprus-belt", 1), ("stacked-belt", 1), ("trashnet", 10)):
        paths = [photo.path for photo in read_dataset(data / name, "train").photos[::every]]
        own = describe(map(read_photo, paths), embed)
        firsts = [read_photo(path) for path in paths[:COPIES_OF]]
        altered = [describe(map(alter, firsts), embed) for alter in ALTERATIONS.values()]
        print(f"{name}, {len(paths)} photos. Copies found of {COPIES_OF}: {'; '.join(ALTERATIONS)}")
        for alike in (0.88, 0.9, 0.92, 0.95):
            joined = [links_of(*map(np.vstack, zip(own, each, strict=True)), alike) for each in altered]
            found = [sum(link.second - link.first == len(paths) for link in links) for links in joined]
            sizes = np.bincount(cluster(len(paths), links_of(*own, alike), SHARES))
            plain = ((own[0] @ own[0].T >= alike).sum(axis=1) > 1).sum()
            print(f"  {alike}: {found}; others linked: {sizes[sizes > 1].sum()}, or {plain} by the threshold alone")
    video([read_photo(photo.path) for photo in read_dataset(data / "cyprus-belt", "train").photos[:31]])


def video(photos: list[Image]) -> None:
    """The photos scroll end to end through the first one's belt. A piece is in ten frames."""
    belt, (height, _, _) = np.vstack([photo[:, 240:752] for photo in photos]), photos[0].shape
    frames = (
        np.hstack([photos[0][:, :240], belt[top : top + height], photos[0][:, 752:]])
        for top in range(0, FRAMES * STEP_PX, STEP_PX)
    )
    embeddings, thumbnails = describe(frames, extra("embed"))
    links = links_of(embeddings, thumbnails) + frame_links(embeddings, range(FRAMES))
    clusters = cluster(FRAMES, links, SHARES)
    print(f"A video of {FRAMES} frames: {clusters.max() + 1} clusters, the largest of {np.bincount(clusters).max()}")
    for name, sides in (
        ("clustered", deal_clusters(clusters, np.ones((FRAMES, 1)), links, SHARES, 0)),
        ("random", deal_at_random(FRAMES, SHARES, 0)),
    ):
        train, valid = np.flatnonzero(sides == 0), np.flatnonzero(sides == 1)
        seen = np.clip(1 - np.abs(valid[:, None] - train).min(axis=1) * STEP_PX / height, 0, 1)
        print(f"  {name}: {len(valid)} valid frames, of whose belt the nearest train frame shows {seen.mean():.0%}")


def reading(data: Path, photos: int = 2_000) -> None:
    picture = cv2.resize(read_photo(data / "drone/brighton-beach/DJI_0026.JPG"), (5472, 3648))
    outline = (np.random.default_rng(0).uniform(1000, 1400, 120)).round(2).tolist()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        cv2.imwrite(str(folder / "0.jpg"), picture)
        for number in range(1, photos):
            (folder / f"{number}.jpg").hardlink_to(folder / "0.jpg")
        images = [{"id": n, "file_name": f"{n}.jpg", "width": 5472, "height": 3648} for n in range(photos)]
        notes = [{"image_id": n // 5, "category_id": 1, "segmentation": [outline]} for n in range(5 * photos)]
        coco = {"images": images, "annotations": notes, "categories": [{"id": 1, "name": "excavator"}]}
        (folder / "labels.json").write_text(json.dumps(coco))
        started = time.process_time()
        dataset = read_dataset(folder, "train")
        print(f"{len(dataset.photos)} photos, {len(notes)} outlines: {time.process_time() - started:.1f} s of CPU")


if __name__ == "__main__":
    {"scale": scale, "thresholds": thresholds, "reading": reading}[sys.argv[1]](*map(Path, sys.argv[2:]))
