"""The pattern browser, with a small collection that has the layout of Golly's."""

import gzip
import zipfile

import pytest

import gpulife
from gpulife.errors import FileError, SizeError
from gpulife.library import golly, load_catalogue
from gpulife.viewer.model import pattern_browser
from gpulife.viewer.model.pattern_browser import GOLLY_TITLE, PatternItem
from gpulife.viewer.model.pattern_summary import MAX_BYTES, summarize_file
from tests.viewer.headless import wait_until_idle
from tests.viewer.window_client import open_window

COMMENTS = [f"Comment line {index}, which is wider than the panel is." for index in range(3)]
FILES = {
    "Life/Guns/test-glider.rle": "x = 3, y = 3\nbo$2bo$3o!",
    "Life/row.rle": "".join(f"#C {line}\n" for line in COMMENTS)
    + "x = 3, y = 1, rule = B36/S23:T40,20\n3o!",
    "Life/script.lua": "return",
    "WireWorld/diode.rle": "x = 2, y = 1, rule = WireWorld\nAC!",
    **{f"Zoo/domino-{index:02}.rle": "x = 2, y = 1\n2o!" for index in range(60)},
}


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    directory = tmp_path_factory.mktemp("Patterns")
    for name, text in FILES.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    return directory


@pytest.fixture
def controller(collection, start_viewer, monkeypatch):
    monkeypatch.setenv(golly.DIRECTORY_VARIABLE, str(collection))
    return start_viewer()


def list_titles(rows):
    return [row.title for row in rows]


def test_directories_precede_files_and_stay_expanded_after_reload(controller):
    browser = controller.pattern_browser
    assert list_titles(browser.rows[:2]) == [GOLLY_TITLE, "Block"]
    browser.toggle_directory(browser.rows[0])
    browser.toggle_directory(browser.rows[1])
    browser.reload_items()
    wait_until_idle(controller)
    expected = [GOLLY_TITLE, "Life", "Guns", "row", "WireWorld", "Zoo", "Block"]
    assert list_titles(browser.rows[:7]) == expected
    assert [row.file_count for row in browser.rows[:3]] == [63, 2, 1]


def test_search_includes_collapsed_directories_after_built_in_patterns(controller):
    search_items = controller.pattern_browser.search_items
    titles = list_titles(search_items("glider"))
    assert (titles[0], titles[-1]) == ("Glider", "test-glider")
    assert list_titles(search_items("golly guns")) == ["test-glider"]
    assert list_titles(search_items("lwss")) == ["Lightweight spaceship"]
    titles = list_titles(search_items("eater"))
    assert titles.index("Eater 5") < titles.index("Sidesnagger") < titles.index("Snacker")
    assert list_titles(search_items("script")) == []


def test_only_requested_rows_are_read_and_only_once(controller, monkeypatch):
    browser, names = controller.pattern_browser, []

    def record_file(path, size):
        names.append(path.name)
        return summarize_file(path, size)

    monkeypatch.setattr(pattern_browser, "summarize_file", record_file)
    browser.reload_items()
    wait_until_idle(controller)
    rows = browser.search_items("zoo")[:2]
    for _ in range(4):
        browser.request_summary(rows, 16)
        wait_until_idle(controller)
    assert names == ["domino-00.rle", "domino-01.rle"]
    assert [row.summary.description for row in rows] == ["2 × 1 · B3/S23"] * 2


def test_invalid_collection_directory_keeps_built_in_patterns(start_viewer, tmp_path, monkeypatch):
    monkeypatch.setenv(golly.DIRECTORY_VARIABLE, str(tmp_path / "missing"))
    controller = start_viewer()
    assert golly.DIRECTORY_VARIABLE in controller.notices.current.text
    assert len(controller.pattern_browser.rows) == len(load_catalogue())


def write_block_agar(path, level):
    nodes = [f"{n} {n - 3} {n - 3} {n - 3} {n - 3}" for n in range(4, level + 1)]
    path.write_text("\n".join(["[M2]", "$.**$.**$", *nodes, ""]))
    return path


def test_placing_macrocell_is_limited_by_expanded_size(tmp_path):
    def load_item(path):
        return PatternItem.from_file(path, tmp_path).loader()

    assert load_item(write_block_agar(tmp_path / "small.mc", 8)).population == 4 * 32**2
    with pytest.raises(SizeError, match=r"large\.mc: the pattern is too large to place"):
        load_item(write_block_agar(tmp_path / "large.mc", 16))
    with pytest.raises(FileError, match=r"missing\.mc"):
        load_item(tmp_path / "missing.mc")


def test_macrocell_thumbnail_does_not_expand_quadtree(tmp_path):
    summary = summarize_file(write_block_agar(tmp_path / "blocks.mc", 40), 32)
    assert summary.description.startswith(f"{2**40 - 6:,} × ")
    assert summary.thumbnail.all()


def test_snapshot_has_thumbnail(tmp_path):
    universe = gpulife.Universe(32, 32, engine="cpu")
    universe.toggle(3, 4)
    gpulife.save(universe, tmp_path / "cell.gpulife")
    summary = summarize_file(tmp_path / "cell.gpulife", 32)
    assert (summary.description, summary.thumbnail[4, 3]) == ("32 × 32 · B3/S23:T32,32", 255)


def test_files_above_limit_have_no_thumbnail(tmp_path):
    text = "x = 1, y = 1\n" + "o$" * MAX_BYTES + "!"
    (tmp_path / "text.rle").write_text(text)
    (tmp_path / "text.rle.gz").write_bytes(gzip.compress(text.encode()))
    with zipfile.ZipFile(tmp_path / "text.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("text.rle", text)
    (tmp_path / "runs.rle").write_text("x = 1, y = 1\n" + f"{MAX_BYTES}o$" * 9 + "!")
    summaries = [summarize_file(path, 32) for path in tmp_path.iterdir()]
    assert [(summary.thumbnail, summary.is_error) for summary in summaries] == [(None, False)] * 4


def test_unreadable_file_summary_has_reason(tmp_path):
    (tmp_path / "truncated.rle.gz").write_bytes(gzip.compress(b"3o!")[:-9])
    for name, expected in ("truncated.rle.gz", "corrupt"), ("missing.rle", "cannot read"):
        summary = summarize_file(tmp_path / name, 32)
        assert summary.is_error
        assert expected in summary.description


@pytest.fixture(scope="module")
def client(collection, x_environment, work_directory):
    user_directory = work_directory / "gpulife" / "patterns"
    user_directory.mkdir(parents=True)
    (user_directory / "my column.rle").write_text("x = 1, y = 2, rule = B2/S:P8,8\no$o!")
    environment = {**x_environment, golly.DIRECTORY_VARIABLE: str(collection)}
    arguments = ("--size", "84x54", "--soup", 0, "--paused", "--engine", "cpu")
    with open_window(environment, work_directory, *arguments) as client:
        yield client
        assert client.stderr_text == ""


def get_row_label(client, title):
    rows = "controller.pattern_browser.rows"
    return client.evaluate(f"next(str(id(row)) for row in {rows} if row.title == {title!r})")


def enter_query(client, query):
    client.press_keys("Escape", "Escape")
    client.press_keys("slash", "BackSpace")
    client.send_and_wait("type", "--delay", 1, query)


def test_window_opens_file_with_rule_surface_and_comments(client):
    enter_query(client, "")
    for title in GOLLY_TITLE, "Life":
        client.click_widget(get_row_label(client, title))
    label = get_row_label(client, "row")
    assert not client.is_text_visible(COMMENTS[0])
    client.click_widget(f"Comments {label}")
    assert client.is_text_visible("\n".join(COMMENTS))
    assert "row.rle" not in client.get_title()
    client.click_widget(label, y_fraction=0.1)
    assert client.evaluate("universe.rule, universe.width, universe.height") == ["B36/S23", 40, 20]
    assert client.evaluate("universe.comments") == COMMENTS
    assert client.evaluate("controller.documents.directory") == str(client.work_directory)
    assert client.get_live_cells() == {(19, 10), (20, 10), (21, 10)}


def test_window_opens_user_file(client):
    enter_query(client, "my column")
    client.click_widget(f"Open {get_row_label(client, 'my column')}")
    assert client.evaluate("universe.rule, universe.width, universe.wraps") == ["B2/S", 8, False]
    assert client.get_live_cells() == {(4, 3), (4, 4)}


def test_window_reports_unsupported_rule_and_keeps_universe(client):
    cells = client.get_live_cells()
    enter_query(client, "diode")
    assert client.is_text_visible("cannot use the rule 'WireWorld'")
    client.press_keys("Return")
    assert "cannot use the rule 'WireWorld'" in client.evaluate("controller.notices.current.text")
    assert client.get_live_cells() == cells


def test_window_reads_only_visible_files(client):
    enter_query(client, "zoo")
    query = "[row.summary.thumbnail is not None for row in controller.pattern_browser.rows]"
    first_page = client.evaluate(query)
    assert first_page[0]
    assert not any(first_page[20:])
    left, top, *_ = client.evaluate(f"widgets[{get_row_label(client, 'domino-00')!r}]")
    client.send_and_wait("mousemove", int(left) + 99, int(top) + 9)
    client.send_and_wait("click", "--repeat", 80, "--delay", 1, 5)
    assert client.is_text_visible("domino-59")
    assert client.evaluate(query)[-1]


def test_window_wraps_whole_description_within_row(client):
    (entry,) = (entry for entry in load_catalogue() if entry.name == "snark")
    enter_query(client, "snark")
    assert client.is_text_visible(entry.description)
    left, _, right, bottom = map(
        int, client.evaluate(f"widgets[{get_row_label(client, 'Snark')!r}]")
    )
    pixels = client.capture_screen()[:, left + 9 : right - 9]
    below_row = pixels[bottom : bottom + 20]
    assert (below_row == below_row[0, 0]).all()
    assert (pixels[bottom - 20 : bottom] != below_row[0, 0]).any()


def test_window_places_file_and_keeps_rule(client):
    cells, rule = client.get_live_cells(), client.evaluate("frame.rule")
    enter_query(client, "domino-07")
    client.click_widget(f"Place {get_row_label(client, 'domino-07')}")
    client.click_cell(4, 5)
    assert client.get_live_cells() == cells | {(3, 5), (4, 5)}
    assert client.evaluate("frame.rule") == rule
