"""Not in test_hosts.py, which also runs under sanitizers: their allocators can hang in a threaded program's child."""


def test_a_child_of_a_busy_threaded_host_signs(shared_site):
    assert shared_site.host("hosting", shared_site.key, shared_site.original, "a_child_signs*") == 1
