"""The connection, the switches and the window, in Chromium."""

import re
import signal

import pytest
import tomli
from playwright.sync_api import expect

from pickline.config.file import read_config
from tests.console.fake_line import PICKER
from tests.console.proxy import Proxy
from tests.support.peers import eventually

TOKEN = "0123456789abcdef"
CORNERS = [(10, 20), (10, 300), (600, 300), (600, 20)]


def press(page, name):
    page.get_by_role("button", name=name, exact=True).tap()


def sign_in(page, token=TOKEN):
    page.get_by_label("The token").fill(token)
    press(page, "Open")


def figure(page, title):
    return page.locator("#figures .card", has=page.get_by_text(title, exact=True)).locator("b")


def with_token(line):
    line.file.with_name("token").write_text(TOKEN)
    line.config["console"]["token_file"] = "token"
    return line


def mark_corners(page, corners):
    press(page, "Mark new corners")
    for x, y in corners:
        page.locator("#picture").tap(position={"x": x, "y": y})


def open_window(page, url):
    page.goto(f"{url}#window")
    expect(page.locator("#picture")).to_have_attribute("width", "640")
    expect(page.locator("#corner-step")).to_contain_text("yellow edge")


def test_a_disarm_while_the_real_daemon_hangs_holds_through_its_restart(site, broker, page):
    site.open(broker)
    hosts = set()
    page.on("request", lambda request: hosts.add(request.url.split("/")[2] if "://" in request.url else None))
    page.goto(site.url)
    expect(page.locator("#latest")).to_contain_text("picked")
    pictures = set()
    eventually(lambda: pictures.add(page.evaluate("belt.toDataURL().length")) or len(pictures) > 2)
    page.get_by_role("link", name="Loads").tap()

    site.process.send_signal(signal.SIGSTOP)
    press(page, "Disarm")
    expect(page.locator("#disarming")).to_contain_text("The disarm is saved")
    expect(page.get_by_role("alert")).to_contain_text("The line does not answer")
    expect(page.locator("#arming")).to_have_text("Unknown")
    site.process.kill()
    site.process.wait()
    site.start()
    expect(page.locator("#arming")).to_have_text("Disarmed")
    expect(page.get_by_role("alert")).to_have_text(
        "Arming Disarmed by the console. Press Arm to start the pickers again."
    )
    expect(page.locator("#disarming")).to_have_text("")

    press(page, "Arm")
    press(page, "Yes, arm")
    expect(page.locator("#arming")).to_have_text("Armed")
    assert hosts - {None} == {site.url.split("/")[2]}


def test_behind_a_proxy_the_page_shows_a_kill_and_follows_a_restart_with_another_config(line, page, closed):
    line.pieces_a_minute = 600
    with_token(line).start()
    proxy = closed(Proxy(line.port))
    page.set_viewport_size({"width": 820, "height": 500})
    page.goto(proxy.url)
    sign_in(page)
    expect(page.locator("#pickers")).to_have_text("arm1ready")
    expect(figure(page, "Unrecognised")).to_have_text("25.0%")

    line.close()
    page.mouse.wheel(0, 2000)
    expect(page.locator("#pickers")).to_have_text("arm1unknown")
    expect(page.locator("#figures")).to_have_css("opacity", "0.35")
    expect(page.get_by_text("Out of date")).to_be_in_viewport()
    expect(page.get_by_role("button", name="Arm", exact=True)).to_be_disabled()
    press(page, "Disarm")
    expect(page.locator("#disarming")).to_contain_text("NOT disarmed")
    assert proxy.error_pages and "fetch" not in page.inner_text("body")

    line.pieces_a_minute = 120
    line.ending = "unconfirmed"  # as with a picker that only listens
    line.config |= {"picker": [PICKER | {"name": "arm7"}], "recipes": {"wood": {"*": {"bin": 2}}}}
    line.start()
    expect(page.locator("#pickers")).to_have_text("arm7disarmed")
    expect(page.locator("#figures")).to_have_css("opacity", "1")
    expect(figure(page, "Pieces a minute")).to_have_text(re.compile(r"^(?!600)\d"))
    assert [figure(page, title).inner_text() for title in ("Pieces a minute", "Picks a minute")] == ["120", "60"]
    assert line.switches().held_by == "the console"
    page.locator("#recipe").tap()
    press(page, "wood")
    expect(page.locator("#recipe")).to_have_text("Recipe: wood")


def test_a_new_token_and_an_expired_cookie_each_ask_for_the_token_and_lose_no_disarm(line, page):
    with_token(line).start()
    page.goto(line.url)
    sign_in(page, "a guess")
    expect(page.get_by_role("dialog")).to_contain_text("That is not the token")
    sign_in(page)
    expect(page.locator("#arming")).to_have_text("Armed")

    line.file.with_name("token").write_text(TOKEN[::-1])
    assert line.ask("/api/line", Authorization=f"Bearer {TOKEN}")[0] == 401
    expect(page.locator("#arming")).to_have_text("Unknown")
    sign_in(page, TOKEN[::-1])
    expect(page.locator("#arming")).to_have_text("Armed")

    page.context.clear_cookies()
    press(page, "Disarm")
    sign_in(page, TOKEN[::-1])
    expect(page.locator("#arming")).to_have_text("Disarmed")


def test_only_a_press_on_a_recipe_switches_and_a_double_tap_only_disarms(line, page):
    page.goto(line.start().url)
    page.locator("#recipe").tap()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Escape")
    expect(page.locator("#choices")).to_be_hidden()
    line.recipe = "clean"  # from elsewhere, while the button has the focus
    expect(page.locator("#recipe")).to_have_text("Recipe: clean")
    assert line.requests == []

    for width in (390, 768, 820, 1280):
        line.held_by = None
        page.set_viewport_size({"width": width, "height": 1024})
        expect(page.locator("#arming")).to_have_text("Armed")
        box = page.locator("#disarm").bounding_box()
        page.touchscreen.tap(box["x"] + 3, box["y"] + 3)
        expect(page.locator("#arm")).to_be_enabled()
        page.touchscreen.tap(box["x"] + 3, box["y"] + 3)
        expect(page.locator("#disarming")).to_have_text("")
        assert page.locator("#disarm").bounding_box() == box
        assert page.evaluate("document.documentElement.scrollWidth") == width
    expect(page.locator("#choices")).to_be_hidden()
    assert {request.armed for request in line.requests} == {False}


def test_a_saved_window_is_shown_again_and_one_that_cannot_start_is_refused(line, page):
    open_window(page, line.start().url)
    message = page.locator("#corners .message")
    mark_corners(page, [*CORNERS[:2], (99, 99)])
    press(page, "Undo")
    expect(page.locator("#corner-step")).to_contain_text("Tap corner 3")
    for x, y in CORNERS[2:]:
        page.locator("#picture").tap(position={"x": x, "y": y})
    page.get_by_label("Width").fill("280,5")
    press(page, "Save")
    expect(message).to_contain_text("Saved")

    def colour_at(x, y):
        return page.evaluate(f"[...picture.getContext('2d').getImageData({x}, {y}, 1, 1).data]")[:3]

    assert colour_at(10, 90) == [245, 184, 65], "the upstream edge is yellow"
    assert colour_at(300, 160) == colour_at(412, 154) == [255] * 3 != colour_at(198, 154), "the arrow points downstream"

    page.get_by_role("link", name="Live").tap()
    page.get_by_role("link", name="Window").tap()
    expect(page.get_by_label("Width")).to_have_value("280.5")
    expect(page.locator("#corner-step")).to_contain_text("from its next start")
    page.get_by_label("Length").fill("600")
    press(page, "Save")
    expect(message).to_contain_text("Saved")
    belt = read_config(line.file).belt
    assert (belt.width_mm, belt.length_mm) == (280.5, 600)
    assert sum(belt.corners_px, ()) == pytest.approx(sum(CORNERS, ()), abs=1)

    saved = line.file.read_text()
    page.get_by_label("Length").fill("3500")
    press(page, "Save")
    expect(message).to_contain_text("the line would not start")
    mark_corners(page, [CORNERS[index] for index in (0, 2, 1, 3)])
    press(page, "Save")
    expect(message).to_contain_text("without crossing")
    assert line.file.read_text() == saved
    assert saved.startswith("# A remark.")

    line.file.write_text(saved.replace("280.5", "300"))
    press(page, "Save")
    expect(message).to_contain_text("Someone else has changed the window")
    expect(page.get_by_label("Width")).to_have_value("300")


def test_a_read_only_config_gives_lines_that_stay_and_can_be_pasted(line, page, closed):
    with_token(line).start()
    line.file.chmod(0o444)
    before = line.file.read_text()
    proxy = closed(Proxy(line.port))
    page.clock.install()
    page.goto(proxy.url)
    sign_in(page)
    open_window(page, proxy.url)
    page.get_by_label("Width").fill("280")
    press(page, "Save")
    expect(page.locator("#corners .message")).to_contain_text("Not saved")
    page.clock.fast_forward(60_000)
    window = page.locator("#corners").get_by_label("Lines to paste").input_value()

    page.get_by_role("link", name="Recipes").tap()
    page.locator("[name=material]").select_option("tile")
    page.get_by_role("textbox", name="Bin").fill("4")
    press(page, "Save")
    recipe = page.locator("#rule").get_by_label("Lines to paste").input_value()
    assert tomli.loads(f"{window}\n{recipe}") == {
        "belt": line.config["belt"] | {"width_mm": 280},
        "recipe": line.config["recipe"] | {"tile": {"bin": 4}},
    }
    assert line.file.read_text() == before


def test_another_sites_page_can_neither_switch_the_line_nor_see_its_picture(line, page):
    assert line.start().ask("/api/picture.jpg")[0] == 200
    # The same server under another name is another origin, and its page is then made to forget its own policy.
    other = line.url.replace("127.0.0.1", "localhost")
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
        line.url,
    )
    assert seen == [False] * 4
    assert line.switches().held_by is None
