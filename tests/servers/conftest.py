from support.site import server_site, shared_server_site  # noqa: F401
