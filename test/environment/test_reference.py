from environment import reference


def test_the_reference_page_is_current():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.page(), reference.__doc__


def test_the_manuals_table_of_events_is_current():
    page = reference.SUPERVISOR_PAGE.read_text(encoding="utf-8")
    assert page == reference.supervisor_page(), reference.__doc__
    assert "| `fallen` | Bars arming, rolls back, stops at once | Who drove |" in page
