"""Whole games in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from sweep_arcade.replays import read_replay, verify
from tests.arcade.arcades import Arcade, Client, safe_cells

PATIENCE_MS = 90_000
PHONE = {"viewport": {"width": 375, "height": 740}, "has_touch": True, "is_mobile": True}
CONTROLS = ".hud", ".toolbar"
CENTRE = 40

expect.set_options(timeout=PATIENCE_MS)


class Device:
    def __init__(self, page, arcade):
        self.page, self.arcade = page, arcade
        self.cells = page.locator(".own [role=gridcell]")
        self.banner = page.locator(".banner")
        page.goto(arcade.url)
        expect(self.cells).to_have_count(81)

    def press(self, name, role="button"):
        self.page.get_by_role(role, name=name).last.click()

    def state(self):
        token = self.page.evaluate("JSON.parse(localStorage['sweepfarm.token'])")
        return Client(self.arcade.url, token).get(f"games/{self.page.url.rsplit('/', 1)[1]}")

    def open(self, how):
        layout = self.arcade.layout(self.state(), CENTRE)
        how(CENTRE)
        expect(self.cells.nth(CENTRE)).to_have_accessible_name("empty")
        return layout

    def click(self, cell, **options):
        self.cells.nth(cell).click(**options)

    def clear(self, layout, how):
        for cell in safe_cells(layout):
            if self.cells.nth(cell).get_attribute("aria-label") == "covered":
                how(cell)
                expect(self.cells.nth(cell)).not_to_have_accessible_name("covered")


@pytest.fixture
def device(browser, arcade):
    """Opens the arcade. No page may throw, break its security policy or call another host."""
    contexts, faults = [], []

    def open_device(arcade=arcade, **options):
        contexts.append(browser.new_context(reduced_motion="reduce", **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line))
        page.on("request", lambda sent: arcade.url in sent.url or faults.append(sent))
        return Device(page, arcade)

    yield open_device
    for context in contexts:
        context.close()
    assert faults == []


def test_a_game_by_mouse_reaches_the_leaderboard_under_a_name_that_stays_text(device):
    desk = device()
    layout = desk.open(desk.click)
    for mine in layout.mines:
        desk.click(mine, button="right")
    expect(desk.page.locator(".own .flag")).to_have_count(10)
    labels = desk.cells.evaluate_all("cells => cells.map(cell => cell.ariaLabel)")
    for cell, around in enumerate(layout.shape.neighbours):
        if labels[cell].isdigit() and (shut := [c for c in around if labels[c] == "covered"]):
            desk.click(cell)
            expect(desk.cells.nth(shut[0])).not_to_have_accessible_name("covered")
            break
    desk.clear(layout, desk.click)
    expect(desk.banner).to_contain_text(re.compile("Field cleared!.*Your best yet!"))

    name = "<img src=x onerror=alert(1)>"
    desk.press("You", "link")
    desk.press("Change name")
    desk.page.get_by_role("textbox").fill(name)
    desk.press("Save")
    expect(desk.page.locator("h1")).to_have_text(name)
    desk.press("Leaders", "link")
    expect(desk.page.locator("tr.you")).to_contain_text(name)


def test_a_game_by_keyboard_with_the_practice_aids_is_announced_to_a_screen_reader(device):
    desk, cursor = device(), [4, 4]
    keyboard = desk.page.keyboard

    def key_on(cell, key="Enter"):
        for axis, (back, forth) in enumerate([("Up", "Down"), ("Left", "Right")]):
            while gap := divmod(cell, 9)[axis] - cursor[axis]:
                keyboard.press(f"Arrow{forth if gap > 0 else back}")
                cursor[axis] += 1 if gap > 0 else -1
        keyboard.press(key)

    layout, announcer = desk.open(key_on), desk.page.locator("#announcer")
    expect(announcer).to_have_text(re.compile(r"Opened \d+ cells\. \d+ to go\."))
    key_on(layout.mines[0], "f")
    expect(announcer).to_have_text("Flag placed. 9 mines left.")
    key_on(layout.mines[1], " ")
    expect(desk.banner).to_contain_text("Boom!")
    keyboard.press("u")
    expect(desk.banner).to_be_empty()
    keyboard.press("r")
    expect(desk.cells.nth(layout.mines[1])).to_have_accessible_description(re.compile("risk|mine"))
    desk.clear(layout, key_on)
    expect(desk.banner).to_contain_text("Field cleared!")
    expect(desk.page.locator(".hint")).to_have_text("Unranked, because undo was used.")


def test_a_phone_plays_by_touch_in_step_with_a_desktop(device):
    desk, phone = device(), device(**PHONE)
    layout = desk.open(desk.click)
    desk.press("You", "link")
    desk.press("Add a device")
    phone.press("You", "link")
    phone.press("Enter a code")
    phone.page.get_by_role("textbox").fill(desk.page.locator(".code").inner_text())
    phone.press("Join")
    desk.press("Done")
    desk.press("Resume", "link")
    expect(phone.cells.nth(CENTRE)).to_have_accessible_name("empty")
    assert phone.page.evaluate("document.documentElement.scrollWidth") == 375

    held, tapped, fatal = layout.mines[:3]
    box = phone.cells.nth(held).bounding_box()
    assert box["width"] >= 34
    finger = phone.page.context.new_cdp_session(phone.page)
    point = {"x": box["x"] + 15, "y": box["y"] + 15}
    finger.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [point]})
    expect(desk.cells.nth(held)).to_have_accessible_name("flagged")
    finger.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    phone.press("Flag")
    phone.cells.nth(tapped).tap()
    expect(desk.page.locator(".own .flag")).to_have_count(2)
    phone.press("Dig")
    phone.cells.nth(fatal).tap()
    desk.press("Show mines")
    expect(phone.page.locator(".own .mine")).to_have_count(8)
    desk.press("Expert")
    expect(phone.cells).to_have_count(480)
    assert phone.page.evaluate("document.documentElement.scrollWidth") == 375


def test_the_board_and_its_controls_fit_a_small_phone_either_way_up(device):
    phone = device(**PHONE)
    for width, height in (320, 540), (740, 340):
        phone.page.set_viewport_size({"width": width, "height": height})
        phone.page.reload()
        for part in phone.cells.first, phone.cells.last, *map(phone.page.locator, CONTROLS):
            expect(part).to_be_in_viewport(ratio=0.99)
        assert phone.page.evaluate("document.documentElement.scrollWidth") == width


def test_a_game_whose_loss_was_undone_is_still_the_one_to_go_on_with(device):
    desk = device()
    desk.click(desk.open(desk.click).mines[0])
    expect(desk.banner).to_contain_text("Boom!")
    desk.press("Undo")
    expect(desk.banner).to_be_empty()
    game_url = desk.page.url
    for link in "Classic", "Review":
        desk.press("You", "link")
        expect(desk.page.locator(".badge")).to_have_text("Lost")
        desk.press(link, "link")
        expect(desk.cells).to_have_count(81)
        assert desk.page.url == game_url


def test_a_game_and_its_player_outlast_a_dead_server_and_another_in_its_place(device, tmp_path):
    with Arcade(tmp_path / "data") as arcade:
        desk = device(arcade)
        mine = desk.open(desk.click).mines[0]
        arcade.kill()
        desk.click(mine, button="right")
        expect(desk.page.locator("#toast")).to_contain_text("Reconnecting")
        arcade.start()
        expect(desk.cells.nth(mine)).to_have_accessible_name("flagged")
        for folder, shown in ("scratch", "covered"), ("data", "flagged"):
            arcade.kill()
            arcade.data = tmp_path / folder
            arcade.start()
            expect(desk.page.locator("#toast")).to_contain_text("does not know you")
            desk.page.goto(arcade.url)
            expect(desk.cells.nth(mine)).to_have_accessible_name(shown)


def test_a_race_is_won_reviewed_and_verified(device):
    desk = device()
    desk.press("Race", "link")
    desk.press("Scarecrow")
    desk.press("Start the race")
    while True:
        expect(desk.page.locator(".race[data-status=ready]")).to_be_visible()
        layout = desk.open(desk.click)
        expect(desk.page.locator(".rival .exploded, .banner h2")).to_be_visible()
        if desk.state()["opponent"]["exploded"]:
            break
        desk.press("Rematch")  # now and then, blind luck clears a board
    desk.clear(layout, desk.click)
    expect(desk.banner).to_contain_text("You win!")

    desk.press("Review", "link")
    expect(desk.page.locator(".chart")).to_have_count(6)
    assert "NaN" not in desk.page.content()
    opened = desk.page.locator(".boards .player .open")
    expect(opened).to_have_count(71)
    desk.page.get_by_role("slider").fill("0")
    expect(opened).to_have_count(0)
    desk.press("When opened")
    expect(desk.page.locator(".boards .player [data-tint]")).to_have_count(71)
    with desk.page.expect_download() as saved:
        desk.press("Replay")
    assert verify(read_replay(saved.value.path())).result.outcome == "won"
