from tools.ccbke.conftest import fleet

__all__ = ["fleet"]
