"""What people and programs see. Also the Django project."""

__version__ = "0.2.0"  # here, because a checkout runs without being installed
