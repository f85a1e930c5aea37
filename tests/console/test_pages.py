"""In Chromium, at a tablet's size."""

import pytest
from playwright.sync_api import expect

from pickline.daemon.config_file import load_config
from tests.support.peers import eventually


def test_an_operators_shift(site, broker, page, tmp_path):
    (tmp_path / "token").write_text("0123456789abcdef")
    site.open(broker, token_file="token")
    hosts = set()
    page.on("request", lambda request: hosts.add(request.url.split("/api")[0].split("/static")[0].rstrip("/")))
    page.goto(site.url)
    page.get_by_label("token").fill("0123456789abcdef")
    page.get_by_role("button", name="Open").tap()
    expect(page.locator("#latest")).to_contain_text("picked")
    pictures = set()
    eventually(lambda: pictures.add(page.evaluate("belt.toDataURL().length")) or len(pictures) > 3)

    page.get_by_role("button", name="Disarm").tap()
    expect(page.get_by_role("alert")).to_contain_text("Disarmed by the console")
    page.get_by_label("Recipe").select_option("clean")
    site.expect("switch", recipe="clean", armed=False)
    page.get_by_role("button", name="Arm", exact=True).tap()
    expect(page.locator("#arming")).to_have_text("Armed")

    page.get_by_role("link", name="History").tap()
    expect(page.locator("#by-mass")).to_contain_text("brick")
    expect(page.locator("#past-alarms")).to_contain_text("Disarmed by the console")
    assert page.evaluate("document.documentElement.scrollWidth") <= 820

    page.get_by_role("link", name="Review").tap()
    page.get_by_role("button", name="tile").first.tap()
    expect(page.locator("[aria-pressed=true]")).to_have_text("tile")
    page.screenshot(path=tmp_path / "review.png")

    page.get_by_role("link", name="Window").tap()
    expect(page.locator("#corner-step")).to_contain_text("new rectangle")
    for x, y in ((10, 20), (10, 300), (600, 300), (600, 20)):
        page.locator("#picture").tap(position={"x": x, "y": y})
    page.get_by_label("Width").fill("280")
    page.get_by_role("button", name="Save").tap()
    expect(page.locator("#notice")).to_contain_text("Saved")
    page.screenshot(path=tmp_path / "window.png")
    belt = load_config(site.file).belt
    assert (belt.width_mm, *belt.corners_px[2]) == pytest.approx((280, 600, 300), abs=1)
    assert {host for host in hosts if not host.startswith("data:")} == {site.url}

    site.stop()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")


def test_another_sites_page_can_neither_switch_the_line_nor_see_its_picture(site, broker, page):
    site.open(broker)
    assert eventually(lambda: site.ask("/api/picture.jpg")[0] == 200)
    # The same server under another name is another origin, and its page is then made to forget its own policy.
    other = site.url.replace("127.0.0.1", "localhost")
    page.route(f"{other}/", lambda route: route.fulfill(body="<p>another site", content_type="text/html"))
    page.goto(other)
    seen = page.evaluate(
        """async (url) => {
        const body = '{"armed": false}', tries = [
            fetch(`${url}/api/switches`, {method: "POST", mode: "no-cors", body}).then(() => null),
            fetch(`${url}/api/switches`, {method: "POST", body, headers: {"Content-Type": "application/json"}}),
            fetch(`${url}/api/picture.jpg`),
            Object.assign(new Image(), {src: `${url}/api/picture.jpg`}).decode().then(() => true),
        ];
        return (await Promise.allSettled(tries)).map((each) => Boolean(each.value));
    }""",
        site.url,
    )
    assert seen == [False] * 4
    site.picks_again()
    assert site.get("/api/status")["armed"]
