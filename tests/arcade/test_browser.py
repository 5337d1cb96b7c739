"""Whole games in Chromium."""

import re
from copy import copy

import pytest
from playwright.sync_api import expect

from sweep_arcade.replays import read_replay, verify
from tests.arcade.arcades import Arcade, Client, safe_cells
from tests.nginx import nginx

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
    desktop = device()
    layout = desktop.open(desktop.click)
    for mine in layout.mines:
        desktop.click(mine, button="right")
    expect(desktop.page.locator(".own .flag")).to_have_count(10)
    labels = desktop.cells.evaluate_all("cells => cells.map(cell => cell.ariaLabel)")
    for cell, around in enumerate(layout.shape.neighbours):
        if labels[cell].isdigit() and (shut := [c for c in around if labels[c] == "covered"]):
            desktop.click(cell)
            expect(desktop.cells.nth(shut[0])).not_to_have_accessible_name("covered")
            break
    desktop.clear(layout, desktop.click)
    expect(desktop.banner).to_contain_text(re.compile("Field cleared!.*Your best yet!"))

    name = "<img src=x onerror=alert(1)>"
    desktop.press("You", "link")
    desktop.press("Change name")
    desktop.page.get_by_role("textbox").fill(name)
    desktop.press("Save")
    expect(desktop.page.locator("h1")).to_have_text(name)
    desktop.press("Leaders", "link")
    expect(desktop.page.locator("tr.you")).to_contain_text(name)


def test_a_game_by_keyboard_with_the_practice_aids_is_announced_to_a_screen_reader(device):
    desktop, cursor = device(), [4, 4]
    keyboard = desktop.page.keyboard

    def key_on(cell, key="Enter"):
        for axis, (back, forth) in enumerate([("Up", "Down"), ("Left", "Right")]):
            while gap := divmod(cell, 9)[axis] - cursor[axis]:
                keyboard.press(f"Arrow{forth if gap > 0 else back}")
                cursor[axis] += 1 if gap > 0 else -1
        keyboard.press(key)

    layout, announcer = desktop.open(key_on), desktop.page.locator("#announcer")
    expect(announcer).to_have_text(re.compile(r"Opened \d+ cells\. \d+ to go\."))
    key_on(layout.mines[0], "f")
    expect(announcer).to_have_text("Flag placed. 9 mines left.")
    key_on(layout.mines[1], " ")
    expect(desktop.banner).to_contain_text("Boom!")
    keyboard.press("u")
    expect(desktop.banner).to_be_empty()
    keyboard.press("r")
    expect(desktop.cells.nth(layout.mines[1])).to_have_accessible_description(
        re.compile("risk|mine")
    )
    desktop.clear(layout, key_on)
    expect(desktop.banner).to_contain_text("Field cleared!")
    expect(desktop.page.locator(".hint")).to_have_text("Unranked, because undo was used.")


def test_a_phone_plays_by_touch_in_step_with_a_desktop(device):
    desktop, phone = device(), device(**PHONE)
    layout = desktop.open(desktop.click)
    desktop.press("You", "link")
    desktop.press("Add a device")
    phone.press("You", "link")
    phone.press("Enter a code")
    phone.page.get_by_role("textbox").fill(desktop.page.locator(".code").inner_text())
    phone.press("Join")
    desktop.press("Done")
    desktop.press("Resume", "link")
    expect(phone.cells.nth(CENTRE)).to_have_accessible_name("empty")
    assert phone.page.evaluate("document.documentElement.scrollWidth") == 375

    held, tapped, fatal = layout.mines[:3]
    box = phone.cells.nth(held).bounding_box()
    assert box["width"] >= 34
    finger = phone.page.context.new_cdp_session(phone.page)
    point = {"x": box["x"] + 15, "y": box["y"] + 15}
    finger.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [point]})
    expect(desktop.cells.nth(held)).to_have_accessible_name("flagged")
    finger.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    phone.press("Flag")
    phone.cells.nth(tapped).tap()
    expect(desktop.page.locator(".own .flag")).to_have_count(2)
    phone.press("Dig")
    phone.cells.nth(fatal).tap()
    desktop.press("Show mines")
    expect(phone.page.locator(".own .mine")).to_have_count(8)
    desktop.press("Expert")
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
    desktop = device()
    desktop.click(desktop.open(desktop.click).mines[0])
    expect(desktop.banner).to_contain_text("Boom!")
    desktop.press("Undo")
    expect(desktop.banner).to_be_empty()
    game_url = desktop.page.url
    for link in "Classic", "Review":
        desktop.press("You", "link")
        expect(desktop.page.locator(".badge")).to_have_text("Lost")
        desktop.press(link, "link")
        expect(desktop.cells).to_have_count(81)
        assert desktop.page.url == game_url


def test_a_game_and_its_player_outlast_a_dead_server_and_another_in_its_place(device, tmp_path):
    with Arcade(tmp_path / "data") as arcade:
        desktop = device(arcade)
        mine = desktop.open(desktop.click).mines[0]
        arcade.kill()
        desktop.click(mine, button="right")
        expect(desktop.page.locator("#toast")).to_contain_text("Reconnecting")
        arcade.start()
        expect(desktop.cells.nth(mine)).to_have_accessible_name("flagged")
        for folder, shown in ("scratch", "covered"), ("data", "flagged"):
            arcade.kill()
            arcade.data = tmp_path / folder
            arcade.start()
            expect(desktop.page.locator("#toast")).to_contain_text("does not know you")
            desktop.page.goto(arcade.url)
            expect(desktop.cells.nth(mine)).to_have_accessible_name(shown)


def test_a_race_is_won_reviewed_and_verified(device):
    desktop = device()
    desktop.press("Race", "link")
    desktop.press("Scarecrow")
    desktop.press("Start the race")
    while True:
        expect(desktop.page.locator(".race[data-status=ready]")).to_be_visible()
        layout = desktop.open(desktop.click)
        expect(desktop.page.locator(".rival .exploded, .banner h2")).to_be_visible()
        if desktop.state()["opponent"]["exploded"]:
            break
        desktop.press("Rematch")  # now and then, blind luck clears a board
    desktop.clear(layout, desktop.click)
    expect(desktop.banner).to_contain_text("You win!")

    desktop.press("Review", "link")
    expect(desktop.page.locator(".chart")).to_have_count(6)
    assert "NaN" not in desktop.page.content()
    opened = desktop.page.locator(".boards .player .open")
    expect(opened).to_have_count(71)
    desktop.page.get_by_role("slider").fill("0")
    expect(opened).to_have_count(0)
    desktop.press("When opened")
    expect(desktop.page.locator(".boards .player [data-tint]")).to_have_count(71)
    with desktop.page.expect_download() as saved:
        desktop.press("Replay")
    assert verify(read_replay(saved.value.path())).result.outcome == "won"


def test_the_game_and_its_api_docs_work_behind_a_path_prefix(device, arcade):
    with nginx(arcade.url, prefix="/mines") as proxy:
        behind = copy(arcade)
        behind.url = f"http://127.0.0.1:{proxy.port}/mines"
        desktop = device(behind)
        desktop.open(desktop.click)
        docs = desktop.page.context.new_page()
        docs.goto(f"{behind.url}/docs")
        expect(docs.locator(".opblock", has_text="/api/players").first).to_be_visible()
        desktop.page.close()
