from tests.support.signals import quick_cycle  # noqa: F401
