from pathlib import Path

from django.contrib.staticfiles import finders


def test_htmx_is_the_beta_that_the_pages_were_written_for():
    """Its events and options may change. Before accepting another, check live.js and run the browser tests."""
    assert "4.0.0-beta6" in Path(finders.find("django_htmx/htmx-4.min.js")).read_text(encoding="utf-8")
