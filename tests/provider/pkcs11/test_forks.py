"""Apart from test_calls.py, since a sanitizer's own locks do not survive a fork among threads."""


def test_a_child_finds_no_lock_held(token):
    assert token.passes("hosting", "a_child_finds*") == []
