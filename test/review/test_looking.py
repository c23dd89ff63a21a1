"""Whether the page shows what is wrong and where, and never shows something false."""

import re
import shutil
from urllib.parse import parse_qs, urlparse

import numpy as np
import pytest
from known_scene import BALLS
from playwright.sync_api import expect

from bidcd.geometry.transforms import invert, transform_points
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer

AREAS = "#bar, #accept, nav, .panel, .picture:not([hidden]) .legend, #timeline, #tracks, #inspector"
IS_BLANK = "canvas => !canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean)"


def shown_frame(page, frame_id):
    expect(page.locator(f".picture[data-frame='{frame_id}']").first).to_be_visible()


def numbers(locator):
    return [float(text) for text in re.findall(r"-?[\d.]*\d", locator.inner_text().replace("−", "-"))]


def middle(locator):
    box = locator.bounding_box()
    return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])


def pixel_of(scene, frame_id, point):
    frame = SceneFolder(scene).frame(frame_id)
    seen = frame.intrinsics.matrix @ transform_points(invert(frame.pose), np.array(point, float))
    return seen[:2] / seen[2]


def test_a_bump_is_named_with_its_frames_its_size_and_advice(visit):
    page = visit(scene="bumped")
    card = page.locator("#findings article", has_text="A camera was bumped")
    expect(card).to_contain_text("wrist moved on its mount between frames 6 and 7")
    expect(card).to_contain_text("Tighten the mount and run bidcd calibrate")
    expect(card.locator(".chip")).to_have_text(["7", "8", "9"])
    _, _, shift_mm, turn_deg, _ = numbers(card.locator("p"))
    assert (shift_mm, turn_deg) == (pytest.approx(6, abs=1), pytest.approx(2, abs=0.2))
    assert page.locator("#tracks button").all_inner_texts()[:3] == ["7", "8", "9"]

    card.get_by_role("button", name="9").click()
    shown_frame(page, 9)
    page.locator("#figures summary", has_text="Inner holes").click()
    expect(page.locator("#figures details[open]")).to_contain_text("has no ground truth")
    page.keyboard.press("?")
    expect(page.locator("#help")).to_contain_text("Lenient keeps every surface")


def test_a_failed_scene_says_what_becomes_of_it_and_shows_the_place(visit, scenes):
    page = visit(scene="failed")
    expect(page.locator("#verdict")).to_contain_text("Training leaves this scene out, unless you accept it.")
    page.locator("#findings").get_by_role("button", name="4").click()
    shown_frame(page, 4)
    page.wait_for_url(re.compile("view="))
    x, y, _ = map(float, parse_qs(urlparse(page.url).fragment)["view"][0].split(","))
    np.testing.assert_allclose((160 * x, 120 * y), pixel_of(scenes.failed, 4, (0.03, 0, 0.07)), atol=1)


def test_pictures_share_a_zoom_and_a_cursor_and_stay_on_the_part(visit, scenes):
    page = visit(scene="bumped", frame=0, order="recorded", pictures="colour,truth,raw-error,height")
    shown_frame(page, 0)
    colour, truth, difference, height = page.locator(".panel").all()
    whole_span = np.ptp(numbers(truth.locator(".scale")))
    box = colour.locator("canvas").bounding_box()
    (x, y, z), radius = BALLS[0]
    on_top = pixel_of(scenes.bumped, 0, (x, y, z + radius))
    page.mouse.move(*(middle(colour.locator("canvas")) + (on_top + 0.5 - (80, 60)) * box["height"] / 120).round())
    expect(truth.locator("output")).to_contain_text("mm")
    column, row = map(int, numbers(colour.locator("output")))

    page.mouse.wheel(0, -1200)
    page.wait_for_url(re.compile("view="))
    assert np.ptp(numbers(truth.locator(".scale"))) < whole_span / 5
    scene = SceneFolder(scenes.bumped)
    raw_mm, truth_mm = 1000 * scene.frame(0).depth[row, column], 1000 * scene.read(Layer.DEPTH_GT, 0)[row, column]
    assert numbers(truth.locator("output")) == pytest.approx([truth_mm], abs=0.06)
    assert numbers(difference.locator("output")) == pytest.approx([raw_mm - truth_mm], abs=0.11)
    assert numbers(height.locator("output")) == pytest.approx([1000 * (z + radius)], abs=4)
    offsets = [middle(panel.locator(".crosshair")) - middle(panel.locator("canvas")) for panel in (colour, difference)]
    np.testing.assert_allclose(*offsets, atol=1)

    page.keyboard.press("ArrowRight")
    shown_frame(page, 1)
    truth.locator("canvas").hover()
    assert numbers(height.locator("output")) == pytest.approx([1000 * (z + radius)], abs=6)


def test_the_mesh_zooms_to_the_pointer_pans_turns_and_resets(visit, scenes):
    page = visit(scene="bumped", frame=0, pictures="colour,truth,raw-error,mesh")
    mesh = page.locator(".mesh.loaded")
    expect(mesh.locator(".camera")).to_have_count(10)

    def landmark():
        """Where the mesh shows the point that is in the middle of the pictures."""
        page.evaluate("new Promise(requestAnimationFrame)")
        page.locator(".picture canvas").first.hover()
        return middle(mesh.locator(".crosshair"))

    def drag(start, offset, button):
        page.mouse.move(*start)
        page.mouse.down(button=button)
        page.mouse.move(*(start + offset))
        page.mouse.up(button=button)

    def camera():
        return mesh.locator(".camera.current").get_attribute("d")

    start, first_camera = landmark(), camera()
    assert np.linalg.norm(start - middle(mesh)) > 10
    page.mouse.move(*start)
    page.mouse.wheel(0, -400)
    expect(mesh.locator(f".camera.current[d='{first_camera}']")).to_have_count(0)
    np.testing.assert_allclose(landmark(), start, atol=3)
    drag(start, (-40, -20), "right")
    np.testing.assert_allclose(landmark(), start - (40, 20), atol=3)
    drag(start - (40, 20), (60, 10), "left")
    np.testing.assert_allclose(landmark(), start - (40, 20), atol=3)
    page.keyboard.press("0")
    np.testing.assert_allclose(landmark(), start, atol=0.5)
    assert camera() == first_camera

    page.keyboard.press("4")
    assert mesh.bounding_box()["width"] == page.locator("#panels").bounding_box()["width"]


def test_a_picture_that_fails_is_empty_and_says_why(visit, scenes):
    page = visit(scene="failed")
    shown_frame(page, 3)
    colour, truth = page.locator(".picture").all()[:2]
    (scenes.bumped / "rgb/000007.png").write_bytes(b"no image")
    (file := scenes.bumped / "depth_gt/000007.png").rename(scenes.folder / "away.png")
    page.keyboard.press("ArrowDown")
    expect(colour).to_contain_text("The colour image is damaged")
    expect(truth).to_contain_text("depth_gt/000007.png is missing")
    assert all(canvas.evaluate(IS_BLANK) for canvas in page.locator(".picture canvas").all())

    (scenes.folder / "away.png").rename(file)
    truth.get_by_role("button", name="Try again").click()
    expect(truth).to_have_attribute("data-frame", "7")
    assert not truth.locator("canvas").evaluate(IS_BLANK)

    page.route("**/frames/**", lambda route: None)  # which never answers
    page.keyboard.press("ArrowDown")
    expect(page.locator("#findings")).to_contain_text("Nothing found")
    assert all(canvas.evaluate(IS_BLANK) for canvas in page.locator(".picture canvas").all())


def test_a_scene_that_is_gone_or_damaged_leaves_the_others(visit, scenes, tmp_path):
    page = visit(scene="failed")
    shown_frame(page, 3)
    shutil.move(scenes.failed, tmp_path)
    whole = (scenes.bumped / "scene.json").read_bytes()
    (scenes.bumped / "scene.json").write_bytes(whole[:200])
    page.reload()
    expect(page.locator("#scene-error")).to_contain_text("It is not in this dataset")
    expect(page.locator("#scene-list a")).to_have_text(["bumped", scenes.good.name])

    page.keyboard.press("ArrowDown")
    expect(page.locator("#scene-error")).to_contain_text("scene.json is not valid JSON")
    expect(page.locator("#accept")).to_be_disabled()
    (scenes.bumped / "scene.json").write_bytes(whole)
    shown_frame(page, 7)


def test_the_overview_sorts_and_filters_and_a_link_leads_back_to_the_same_place(visit, scenes):
    SceneFolder(scenes.bumped).curate(decision="rejected")
    page = visit()
    names = page.locator(".card h2")
    expect(names).to_have_text(["failed", "bumped", scenes.good.name])
    page.wait_for_function("() => [...document.images].every((image) => image.naturalWidth > 0)")
    page.get_by_label("Sort").select_option("name")
    expect(names).to_have_text([scenes.good.name, "bumped", "failed"])
    page.get_by_role("button", name="Undecided").click()
    expect(names).to_have_text([scenes.good.name, "failed"])
    page.get_by_label("Search").fill("moved")
    expect(names).to_have_text(["failed"])

    names.click()
    shown_frame(page, 3)
    page.keyboard.press("ArrowRight")
    page.get_by_label("Picture 2").select_option("raw")
    page.wait_for_url(re.compile("frame=4.*raw,"))
    page.reload()
    shown_frame(page, 4)
    expect(page.locator("#scene-name")).to_have_text("failed")
    expect(page.get_by_label("Picture 2")).to_have_value("raw")

    page.evaluate("location.hash = 'scene=failed&frame=5&view=0.4,0.6,3&pictures=raw,raw,raw,raw'")  # a pasted link
    shown_frame(page, 5)
    page.keyboard.press("1")
    page.wait_for_url(re.compile("frame=5.*large=0&view=0.4,0.6,3"))


def test_all_is_in_view_and_still_in_a_small_window(visit, server):
    page = visit(scene="failed", pictures="raw,truth,raw-error,source")

    def boxes():
        return page.locator(AREAS).evaluate_all("areas => areas.map((area) => area.getBoundingClientRect().toJSON())")

    shown_frame(page, 3)
    before = boxes()
    assert all(box["height"] and box["right"] <= 1280 and box["bottom"] <= 720 for box in before)
    page.locator(".picture canvas").first.hover()
    page.keyboard.press("f")
    expect(page.locator("#frame-note")).to_contain_text("Rejected")
    assert boxes() == before
    page.keyboard.press("ArrowDown")
    shown_frame(page, 7)
    server.stop()
    page.keyboard.press("f")
    expect(page.locator("#notices li")).to_be_in_viewport(ratio=1)
    assert boxes() == before
