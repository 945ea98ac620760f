from support.site import shared_site, site  # noqa: F401
