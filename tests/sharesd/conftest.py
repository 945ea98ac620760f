from support.nodes import refreshing, shared, watched  # noqa: F401
