import pytest

from sweep_lab.display.terminal import labelled, text_table, wrapped

HEADINGS = ("setting", "points_per_second", "95% interval")
ROWS = [("LATENCY__HIT=20,50, strategy=[bold]fast", "1,015,567", "1,014,460 to 1,016,673")]
SENTENCE = "The best score was 25,941 points a second, with LATENCY__HIT=5, strategy=fast."


def show_everything():
    print(text_table(HEADINGS, ROWS, range(1, 3)) + wrapped([SENTENCE]))
    print(labelled([("Limit", SENTENCE)], indent=10))


@pytest.mark.parametrize("columns", [10, 55, 70, 200])
def test_a_terminal_gets_every_word_whole_and_within_its_width(columns, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", str(columns))
    show_everything()
    shown = capsys.readouterr().out
    words = " ".join([*HEADINGS, *ROWS[0], SENTENCE, "Limit", SENTENCE]).split()
    assert sorted(shown.split()) == sorted(words)
    assert max(map(len, shown.splitlines())) <= max(columns, 55)


def test_a_pipe_gets_a_line_for_each_row_and_sentence(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "40")
    show_everything()
    _, row, _, sentence, limit = capsys.readouterr().out.splitlines()
    assert (row.split(), sentence, limit) == (
        " ".join(ROWS[0]).split(),
        SENTENCE,
        f"Limit     {SENTENCE}",
    )
