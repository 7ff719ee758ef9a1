from tests.support.docs import blocks, play


def test_the_readme_s_probe_shows_the_readme_s_defect(home, tmp_path):
    before = home.contents()
    (tmp_path / "probes_tea.yaml").write_text(*blocks("README.md", "yaml"))
    assert play(*blocks("README.md", "console"), tmp_path) == [1]
    assert home.contents() == before
